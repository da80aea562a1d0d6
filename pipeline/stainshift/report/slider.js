const directions = JSON.parse(document.getElementById("slider-data").textContent);
const part = (name) => document.getElementById(`slider-${name}`);

function offer(select, names) {
  const chosen = select.value;
  select.replaceChildren(...names.map((name) => new Option(name)));
  if (names.includes(chosen)) select.value = chosen;
}

function show(side, method) {
  const { picture, outlines } = method.examples[part("example").selectedIndex];
  const layers = outlines && part("outlines").checked ? [outlines, picture] : [picture];
  part(side).style.backgroundImage = layers.map((uri) => `url(${uri})`).join();
  part(`${side}-score`).textContent = `${method.name}: ${method.score}`;
}

function update() {
  const [real, ...methods] = directions[part("direction").selectedIndex].methods;
  offer(part("method"), methods.map((method) => method.name));
  offer(part("example"), real.examples.map((_, index) => String(index + 1)));
  const method = methods[part("method").selectedIndex];
  show("real", real);
  show("translated", method);
  part("flags").textContent = method.flags && `A translator of this method ${method.flags}.`;
  part("translated").style.clipPath = `inset(0 0 0 ${part("position").value}%)`;
}

offer(part("direction"), directions.map((direction) => direction.name));
document.getElementById("slider").addEventListener("input", update);
update();
