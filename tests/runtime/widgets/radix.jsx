import { Dialog, Select, Switch } from "radix-ui";
import { TREES, mount, useChosen } from "./react.jsx";

mount(() => {
  const [tree, setTree] = useChosen("Tree", "Ash");
  const [alerts, setAlerts] = useChosen("Alerts", false);
  const [open, setOpen] = useChosen("open", false);
  return (
    <form>
      <Select.Root value={tree} onValueChange={setTree}>
        <Select.Trigger aria-label="Tree">
          <Select.Value />
        </Select.Trigger>
        <Select.Portal>
          <Select.Content style={{ background: "white" }}>
            <Select.Viewport>
              {TREES.map((each) => (
                <Select.Item key={each} value={each}>
                  <Select.ItemText>{each}</Select.ItemText>
                </Select.Item>
              ))}
            </Select.Viewport>
          </Select.Content>
        </Select.Portal>
      </Select.Root>
      <Switch.Root aria-label="Alerts" checked={alerts} onCheckedChange={setAlerts} style={{ width: 40, height: 20 }} />
      <Dialog.Root open={open} onOpenChange={setOpen}>
        <Dialog.Trigger>Delete</Dialog.Trigger>
        <Dialog.Portal>
          <Dialog.Overlay style={{ position: "fixed", inset: 0, background: "#0008" }} />
          <Dialog.Content style={{ position: "fixed", inset: "30%", background: "white" }}>
            <Dialog.Title>Are you sure?</Dialog.Title>
            <Dialog.Description>It cannot be undone.</Dialog.Description>
            <Dialog.Close>Keep it</Dialog.Close>
          </Dialog.Content>
        </Dialog.Portal>
      </Dialog.Root>
    </form>
  );
});
