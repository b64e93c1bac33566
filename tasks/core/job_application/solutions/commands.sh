# Filter the board, open the candidates until one is still open, and fill in its form.

# %%
set -e
candidates='role=listitem >> :scope:has-text("Full-time") a'
bimode-browser open "$start_url"
bimode-browser select --label Team "Cloud Infrastructure"
bimode-browser select --label Location "San Francisco, CA"
bimode-browser wait --css "$candidates"
for path in $(bimode-browser read --css "$candidates" --all --attribute href); do
    bimode-browser open "${start_url%/}$path"
    [ "$(bimode-browser find --css iframe)" = "0 found" ] || break
done

# %%
set -e
bands=("0-2 years" "3-5 years" "6-9 years" "10 or more years")
band=$(((applicant_years >= 3) + (applicant_years >= 6) + (applicant_years >= 10)))
bimode-browser fill --frame iframe --label "First name" "$applicant_first_name"
bimode-browser fill --frame iframe --label "Last name" "$applicant_last_name"
bimode-browser fill --frame iframe --label Email "$applicant_email"
bimode-browser fill --frame iframe --label Phone "${applicant_phone//[^0-9]/}"
bimode-browser click --frame iframe --role button --name Continue
bimode-browser upload --frame iframe --label CV "$cv"
bimode-browser fill --frame iframe --role combobox --name "Current city" "${applicant_city%%,*}"
bimode-browser click --frame iframe --role option --name "$applicant_city"
bimode-browser select --frame iframe --label "Years of experience" "${bands[band]}"

# %%
set -e
[ "$applicant_needs_sponsorship" = true ] && sponsorship=Yes || sponsorship=No
bimode-browser click --frame iframe --role button --name Continue
bimode-browser check --frame iframe --role radio --name "$sponsorship"
bimode-browser check --frame iframe --label "I agree"
bimode-browser click --frame iframe --role button --name Continue
bimode-browser wait --frame iframe --role heading --name Review
read -r address _ < <(bimode-browser url)
echo "{\"job_id\": \"${address##*/}\"}"
