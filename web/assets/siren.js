// For those who ask for it: a tone while an alarm rings, or while the server is lost.

const EVERY = 2000;
/** @type {AudioContext | undefined} */
let audio;

const isWanted = () => localStorage.getItem("sound") === "true";

function showChoice() {
  const button = document.getElementById("sound");
  // A browser stays silent until the page has been touched, and the button must not say otherwise.
  if (button) button.ariaPressed = String(isWanted() && audio?.state === "running");
  document.getElementById("muted")?.toggleAttribute("hidden", !isWanted() || audio?.state === "running");
}

function wake() {
  if (isWanted()) audio ??= Object.assign(new AudioContext(), { onstatechange: showChoice });
  audio?.resume();
  showChoice();
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.id === "sound") localStorage.setItem("sound", String(target.ariaPressed !== "true"));
  wake();
});
document.addEventListener("refreshed", showChoice);
wake();

setInterval(() => {
  const rings = document.querySelector("#alarm-bar[data-rings]") !== null;
  if (!isWanted() || audio?.state !== "running" || !(rings || document.body.matches(".wall.offline"))) return;
  const tone = new OscillatorNode(audio, { frequency: rings ? 880 : 330 });
  tone.connect(new GainNode(audio, { gain: 0.3 })).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.4);
}, EVERY);
