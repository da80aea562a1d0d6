const enlarged = document.getElementById("enlarged");
const largePicture = enlarged.querySelector("img");
const inDialog = (name) => document.getElementById(`enlarged-${name}`);
const SCALE_BAR_PX = 140;
let shown;

// The history holds which sections are unfolded, so that Back finds the page as long as it was left.
const folds = [...document.querySelectorAll("details")];
function remember(isEnlarged = enlarged.open) {
  history.replaceState({ open: folds.map((fold) => fold.open), isEnlarged }, "");
}
history.state?.open?.forEach((isOpen, number) => {
  folds[number].open = isOpen;
});
remember(false);
addEventListener("hashchange", () => remember());
addEventListener("click", (click) => click.target.closest("a") && remember(), true);

function neighbours() {
  return [...(shown.closest(".slides")?.querySelectorAll("figure img") ?? [shown])];
}

function showScale() {
  const widthUm = Number(shown.dataset.widthUm);
  inDialog("scale").hidden = !widthUm || !largePicture.clientWidth;
  if (inDialog("scale").hidden) return;
  const umPerPx = widthUm / largePicture.clientWidth;
  const decade = 10 ** Math.floor(Math.log10(SCALE_BAR_PX * umPerPx));
  const lengthUm = decade * [5, 2, 1].find((factor) => factor * decade <= SCALE_BAR_PX * umPerPx);
  inDialog("scale").style.width = `${lengthUm / umPerPx}px`;
  inDialog("scale").textContent = lengthUm < 1000 ? `${lengthUm} µm` : `${lengthUm / 1000} mm`;
}

function zoom(isZoomed) {
  const view = inDialog("view");
  const aspect = shown.naturalWidth / shown.naturalHeight;
  const fitting = Math.min(view.offsetWidth, view.offsetHeight * aspect);
  largePicture.classList.toggle("zoomed", isZoomed);
  const width = isZoomed ? Math.max(largePicture.naturalWidth, 2 * fitting) : Math.floor(fitting);
  largePicture.style.width = `${width}px`;
  largePicture.style.aspectRatio = aspect;
  showScale();
}

// A slide's large pictures are files beside the page. Without them, the small one serves.
function load() {
  const { large, plain } = isAlone() ? {} : shown.dataset;
  inDialog("outlines").parentElement.hidden = !plain;
  largePicture.src = (inDialog("outlines").checked ? large : plain || large) || shown.src;
}

function show(picture) {
  shown = picture;
  const [all, figure] = [neighbours(), picture.closest("figure")];
  const place = all.indexOf(picture);
  const name = picture.closest(".slides") && figure.querySelector("figcaption");
  inDialog("name").replaceChildren(...(name?.cloneNode(true).childNodes ?? []));
  const legend = picture.closest(".slides")?.querySelector(".legend");
  inDialog("legend").replaceChildren(legend?.cloneNode(true) ?? "");
  inDialog("steps").hidden = all.length < 2;
  inDialog("place").textContent = `${place + 1} of ${all.length}`;
  inDialog("previous").ariaDisabled = place === 0;
  inDialog("next").ariaDisabled = place === all.length - 1;
  inDialog("small").hidden = !(isAlone() && picture.dataset.large);
  largePicture.alt = picture.alt;
  load();
  zoom(false);
}

function step(by) {
  const all = neighbours();
  const next = all[all.indexOf(shown) + by];
  if (next) show(next);
}

// An open picture is a step in the history, so that Back closes it and stays on the page.
function enlarge(picture) {
  remember(false);
  history.pushState({ ...history.state, isEnlarged: true }, "");
  enlarged.showModal();
  show(picture);
}
enlarged.addEventListener("close", () => history.state?.isEnlarged && !enlarged.open && history.back());
addEventListener("popstate", () => {
  remember(false);
  enlarged.close();
});

largePicture.addEventListener("error", () => {
  largePicture.src = shown.src;
});
largePicture.addEventListener("click", (click) => {
  const [x, y] = [click.offsetX / largePicture.clientWidth, click.offsetY / largePicture.clientHeight];
  const view = inDialog("view");
  zoom(!largePicture.classList.contains("zoomed"));
  view.scrollTo(x * largePicture.clientWidth - view.clientWidth / 2, y * largePicture.clientHeight - view.clientHeight / 2);
});
addEventListener("resize", () => enlarged.open && zoom(largePicture.classList.contains("zoomed")));
inDialog("previous").addEventListener("click", () => step(-1));
inDialog("next").addEventListener("click", () => step(1));
inDialog("outlines").addEventListener("input", load);
enlarged.addEventListener("keydown", (press) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
  if (by && !press.altKey && !largePicture.classList.contains("zoomed")) step(by);
});

for (const part of document.querySelectorAll("figure img, a[data-opens]")) {
  const open = (event) => {
    event.preventDefault();
    enlarge(part.dataset.opens ? document.querySelector(`#${part.dataset.opens} img`) : part);
  };
  part.tabIndex = 0;
  part.addEventListener("click", open);
  part.addEventListener("keydown", (press) => press.key === "Enter" && open(press));
}

// A page that was mailed alone cannot load the small file that lies beside it.
function isAlone() {
  return !document.getElementById("alone").hidden;
}
const beside = new Image();
beside.onerror = () => {
  document.getElementById("alone").hidden = false;
  for (const link of document.querySelectorAll('a[href]:not([href^="#"])')) {
    link.title = `This needs the folder results/: ${link.getAttribute("href")}`;
    link.classList.add("needs-folder");
    link.removeAttribute("href");
  }
};
beside.src = document.body.dataset.beside;

// Paper cannot be unfolded.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = folds.filter((fold) => !fold.open);
  for (const fold of openedForPrint) fold.open = true;
});
addEventListener("afterprint", () => {
  for (const fold of openedForPrint) fold.open = false;
});
for (const fold of folds) fold.addEventListener("toggle", () => remember());
