import { Autocomplete, Checkbox, FormControlLabel, MenuItem, Slider, TextField } from "@mui/material";
import { TREES, mount, useChosen } from "./react.jsx";

mount(() => {
  const [tree, setTree] = useChosen("Tree", "Ash");
  const [woods, setWoods] = useChosen("Woods", ["Ash"]);
  const [found, setFound] = useChosen("Search", "Cedar");
  const [gift, setGift] = useChosen("Gift", true);
  const [size, setSize] = useChosen("Size", 30);
  const items = TREES.map((each) => (
    <MenuItem key={each} value={each}>
      {each}
    </MenuItem>
  ));
  return (
    <div style={{ display: "grid", gap: 20, width: 300, margin: 20 }}>
      <TextField select label="Tree" value={tree} onChange={(event) => setTree(event.target.value)}>
        {items}
      </TextField>
      <TextField
        select
        label="Woods"
        value={woods}
        slotProps={{ select: { multiple: true } }}
        onChange={(event) => setWoods(event.target.value)}
      >
        {items}
      </TextField>
      <Autocomplete
        options={TREES}
        value={found}
        onChange={(_, now) => setFound(now)}
        renderInput={(props) => <TextField {...props} label="Search" />}
      />
      <FormControlLabel label="Gift" control={<Checkbox checked={gift} onChange={(_, now) => setGift(now)} />} />
      <Slider aria-label="Size" value={size} onChange={(_, now) => setSize(now)} />
    </div>
  );
});
