import { useDropzone } from "react-dropzone";
import { mount, useChosen } from "./react.jsx";

function Zone({ name, ...options }) {
  const [files, setFiles] = useChosen(name, []);
  const read = async (file) => [file.name, await file.text()];
  const onDrop = async (accepted) => setFiles(await Promise.all(accepted.map(read)));
  const { getRootProps, getInputProps } = useDropzone({ onDrop, ...options });
  return (
    <section>
      <div {...getRootProps()} style={{ border: "2px dashed", padding: 30 }}>
        <input {...getInputProps()} />
        <p>Drop {name} here</p>
      </div>
      <p>Received: {files.map(([file]) => file).join(", ") || "nothing"}</p>
    </section>
  );
}

mount(() => (
  <>
    <Zone name="bills" />
    <Zone name="photos" noClick />
  </>
));
