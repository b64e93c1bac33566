# Search, follow the first unsponsored card into its tab, and recalculate.

# %%
set -e
bimode-browser open "$start_url"
bimode-browser fill --role combobox --name City "${city%%,*}"
bimode-browser click --role option --name "$city"
bimode-browser select --label "Home type" "$kind"
bimode-browser fill --label "Min price" "$min_price"
bimode-browser fill --label "Max price" "$max_price"
bimode-browser select --label "Sort by" "$order"
bimode-browser read --role status --has-text found

# %%
set -e
bimode-browser click --css 'role=listitem >> :scope:not(:has-text("Sponsored")) a' --nth 0
for _ in $(seq 50); do
    tab=$(bimode-browser tabs | awk '/\/homes\// { print $1 }')
    [ -z "$tab" ] || break
done
bimode-browser switch "$tab"
bimode-browser read --role status --has-text Total

# %%
set -e
bimode-browser fill --label "Down payment (%)" "$down_percent"
bimode-browser click --role button --name Recalculate
total=$(bimode-browser read --role status --has-text "with $down_percent% down")
echo "{\"monthly_payment\": $(echo "${total##*\$}" | tr -d ,)}"
