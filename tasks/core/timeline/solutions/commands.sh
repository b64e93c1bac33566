# Scroll through the week, noting each post in a file as it passes, then rank.

# %%
set -e
bimode-browser open "$start_url"
bimode-browser wait --role article

# %%
set -e
# Days since a fixed one, counted from March so that a leap day comes last.
days='function days(date, p) {
    split(substr(date, 1, 10), p, "-")
    if (p[2] < 3) { p[1]--; p[2] += 12 }
    return int(365.25 * p[1]) + int(30.6 * (p[2] + 1)) + p[3]
}'
today=$(bimode-browser read --css "header time" --attribute datetime)
while ! grep -qs '^old' posts.tsv; do
    bimode-browser wait --css "[role=feed][aria-busy=false]"
    bimode-browser read --css "article a" --all --attribute href >links.txt
    bimode-browser read --css "article time" --all --attribute datetime >times.txt
    bimode-browser read --role article --all >texts.txt
    paste times.txt links.txt texts.txt | awk -F'\t' -v today="$today" "$days"'
        $3 !~ /^Pinned \||^[^|]* reposted \||\| Replying to @/ {
            print (days(today) - days($1) > 6 ? "old" : "new") "\t" $2 "\t" $3
        }' >>posts.tsv
    last=$(bimode-browser read --role article --nth -1 --attribute aria-posinset)
    bimode-browser scroll --role article --nth -1
    bimode-browser wait --css "[aria-posinset='$((last + 1))']"
done

# %%
awk -F'\t' '
    function count(name, shown) {
        match($3, "[0-9.]+[KM]? " name)
        shown = substr($3, RSTART, RLENGTH - length(name) - 1)
        return int(shown * (shown ~ /K/ ? 1e3 : shown ~ /M/ ? 1e6 : 1) + 0.5)
    }
    $1 == "new" && !seen[$2]++ {
        print count("views"), substr($2, 7), count("replies") + count("reposts") + count("likes")
    }' posts.tsv | sort -rn | awk '
    NR <= 5 {
        rate = 100 * $3 / $1
        sum += rate
        rows = rows (NR > 1 ? ", " : "") sprintf("{\"id\": \"%s\", \"views\": %d, \"engagement_rate\": %.2f}", $2, $1, rate)
    }
    END { printf "{\"posts\": [%s], \"average_engagement_rate\": %.2f}\n", rows, sum / 5 }'
