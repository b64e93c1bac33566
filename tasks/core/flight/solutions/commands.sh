# Search, compare every fare of the airline's nonstops, and check out as far as the payment.

# %%
set -e
months=(- January February March April May June July August September October November December)
IFS=- read -r year number date <<<"$day"
month=${months[10#$number]}
bimode-browser open "$start_url"
bimode-browser check --label "One way"
bimode-browser fill --role combobox --name From --exact JFK
bimode-browser click --role option --name "(JFK)"
bimode-browser fill --role combobox --name To --exact MIA
bimode-browser click --role option --name "(MIA)"
bimode-browser click --label Depart
while [ "$(bimode-browser read --css 'dialog >> role=heading')" != "$month $year" ]; do
    bimode-browser click --role button --name "Next month"
done
bimode-browser click --role button --name "$month $((10#$date)), $year"
bimode-browser click --role button --name Search
bimode-browser read --role status --has-text found

# %%
set -e
bimode-browser select --label Airline "$airline"
bimode-browser check --label "Nonstop only"
bimode-browser wait --role button --has-text '$'
fares=$(bimode-browser read --role button --has-text '$' --all)
cheapest=$(awk -F'$' 'NR == 1 || $NF + 0 < least { least = $NF + 0; at = NR - 1 } END { print at }' <<<"$fares")
bimode-browser click --role button --has-text '$' --nth "$cheapest"
bimode-browser check --label "No, I will travel without it"

# %%
set -e
IFS=- read -r year month date <<<"$passenger_born"
bimode-browser click --role button --name Continue
bimode-browser fill --label "First name" "$passenger_first_name"
bimode-browser fill --label "Last name" "$passenger_last_name"
bimode-browser fill --label "Date of birth" "$month/$date/$year"
bimode-browser fill --label Email "$passenger_email"
bimode-browser click --role button --name Continue
bimode-browser wait --role heading --name Payment
trip=$(bimode-browser read --role complementary)
flight=$(grep -owE '[A-Z]{2} [0-9]+' <<<"$trip" | head -n 1)
echo "{\"flight\": \"$flight\", \"total\": $(grep -oE '[0-9]+\.[0-9]+' <<<"${trip##*Total}" | head -n 1)}"
