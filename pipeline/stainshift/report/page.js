const enlarged = document.getElementById("enlarged");
const largePicture = enlarged.querySelector("img");

// A slide's large picture is a file beside the page. Without it, the small one serves.
function enlarge(picture) {
  largePicture.onerror = () => {
    largePicture.src = picture.src;
  };
  largePicture.src = picture.dataset.large ?? picture.src;
  largePicture.alt = picture.alt;
  zoom(false);
  enlarged.showModal();
}

function zoom(isZoomed) {
  largePicture.classList.toggle("zoomed", isZoomed);
  const width = Math.max(largePicture.naturalWidth, 1.5 * enlarged.clientWidth);
  largePicture.style.width = isZoomed ? `${width}px` : "";
}

largePicture.addEventListener("click", (click) => {
  const [x, y] = [click.offsetX / largePicture.clientWidth, click.offsetY / largePicture.clientHeight];
  zoom(!largePicture.classList.contains("zoomed"));
  enlarged.scrollTo(
    x * largePicture.clientWidth - enlarged.clientWidth / 2,
    y * largePicture.clientHeight - enlarged.clientHeight / 2,
  );
});

for (const picture of document.querySelectorAll("figure img")) {
  picture.tabIndex = 0;
  picture.addEventListener("click", () => enlarge(picture));
  picture.addEventListener("keydown", (press) => {
    if (press.key !== "Enter") return;
    press.preventDefault();
    enlarge(picture);
  });
}

// Paper cannot be unfolded.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const details of openedForPrint) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of openedForPrint) details.open = false;
});
