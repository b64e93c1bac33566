import Select from "react-select";
import { TREES, mount, useChosen } from "./react.jsx";

const option = (label) => ({ label, value: label });

function Choice({ name, first, ...props }) {
  const [value, set] = useChosen(name, first);
  const onChange = (now) => set(props.isMulti ? now.map((each) => each.value) : now.value);
  const shown = props.isMulti ? value.map(option) : option(value);
  return <Select aria-label={name} options={TREES.map(option)} value={shown} onChange={onChange} {...props} />;
}

mount(() => (
  <>
    <Choice name="Plain" first="Ash" isSearchable={false} />
    <Choice name="Searchable" first="Cedar" />
    <Choice name="Several" first={[]} isMulti />
  </>
));
