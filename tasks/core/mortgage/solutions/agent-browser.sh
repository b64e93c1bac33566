# Search, follow the first unsponsored card into its tab, and recalculate.

# %%
set -e
agent-browser open "$start_url"
agent-browser fill "#city" "${city%%,*}"
agent-browser wait "[role=option]"
agent-browser find role option click --name "$city"
agent-browser select "#kind" "$kind"
agent-browser fill "#min_price" "$min_price"
agent-browser fill "#max_price" "$max_price"
agent-browser select "#sort" "$order"
agent-browser wait --text found

# %%
set -e
agent-browser click "xpath=(//li[not(contains(., 'Sponsored'))]/a)[1]"
for _ in $(seq 50); do
    tab=$(agent-browser tab | sed -n 's|.*\[\(t[0-9]*\)\].*/homes/.*|\1|p')
    [ -z "$tab" ] || break
done
agent-browser tab "$tab"
agent-browser wait --text Total

# %%
set -e
agent-browser fill "#percent" "$down_percent"
agent-browser find role button click --name Recalculate
agent-browser wait --fn "document.querySelector('.total').innerText.includes('with $down_percent% down')"
total=$(agent-browser get text .total)
echo "{\"monthly_payment\": $(echo "${total##*\$}" | tr -d ,)}"
