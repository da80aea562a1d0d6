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

function moveDivider() {
  const position = `${part("position").value}%`;
  part("translated").style.clipPath = `inset(0 0 0 ${position})`;
  part("divider").style.left = position;
}

function update() {
  const direction = directions[part("direction").selectedIndex];
  const [real, ...methods] = direction.methods;
  offer(part("method"), methods.map((method) => method.name));
  offer(part("example"), real.examples.map((_, index) => String(index + 1)));
  const method = methods[part("method").selectedIndex];
  show("real", real);
  show("translated", method);
  part("flags").textContent = method.flags && `A translator of this method ${method.flags}.`;
  part("flags").href = `#failure-${method.failure}`;
  part("scale").textContent = direction.scale.label;
  part("scale").style.width = `${100 * direction.scale.share}%`;
  moveDivider();
}

offer(part("direction"), directions.map((direction) => direction.name));
part("position").addEventListener("input", moveDivider);
document.querySelector("#slider .controls").addEventListener("input", update);
// After Back, a browser puts its remembered choices into the menus, and tells of it with no input event.
addEventListener("pageshow", update);
update();
