import { Checkbox, Select, Upload } from "antd";
import { TREES, mount, useChosen } from "./react.jsx";

mount(() => {
  const [tree, setTree] = useChosen("Tree", "Ash");
  const [gift, setGift] = useChosen("Gift", true);
  const [, setFile] = useChosen("file", null);
  const options = TREES.map((value) => ({ value }));
  return (
    <>
      <Select aria-label="Tree" options={options} value={tree} onChange={setTree} style={{ width: 200 }} />
      <Checkbox checked={gift} onChange={(event) => setGift(event.target.checked)}>
        Gift
      </Checkbox>
      <Upload.Dragger beforeUpload={(file) => (setFile(file.name), false)}>Drop bills here</Upload.Dragger>
    </>
  );
});
