# A suite that runs with no network:  bimode tasks examples/shop/suite.yaml --check
defaults:
  serve: site
  start_url: /index.html

tasks:
  - name: cheapest-in-stock
    description: Read a price list
    prompt: Which tea in stock is the cheapest? Answer with its name alone.
    checks:
      - name: right-tea
        answer: Sencha
    solution: |
      await browser.open_or_reuse_tab(given["start_url"], wait=True)
      rows = await page.get_by_role("row").filter(has_text="In stock").all_inner_texts()
      print(min((row.split("\t") for row in rows), key=lambda cells: float(cells[1][1:]))[0])

  - name: upload-order
    description: Upload a file and read the result
    prompt: Upload order.txt as an order, leave the page open, and answer with only the total in dollars.
    files: [order.txt]
    checks:
      - name: total
        number: 31.5
      - name: confirmed
        text: Order received
      - name: on-receipt
        url: "#receipt"
      - name: three-packs
        command: grep -q "3 packs" "$BIMODE_TEXT_FILE"
    solution: |
      await browser.open_or_reuse_tab(given["start_url"], wait=True)
      await page.get_by_label("Order file").set_input_files("order.txt")
      print((await page.get_by_text("Total").inner_text()).split()[-1])
