// The overview's time slider. The address holds the time, and the page follows its address.

import { pause, refreshLiveParts, undisturbed } from "./live.js";

const FRAMES = 240;
const LEAST_BETWEEN_FRAMES = 200;

const slider = document.getElementById("slider");
const play = document.getElementById("play");

if (slider instanceof HTMLInputElement && play) {
  let isLoading = false;
  const show = async () => {
    if (isLoading) return;
    isLoading = true;
    for (let shown = ""; shown !== slider.value; ) {
      shown = slider.value;
      const address = new URL(location.href);
      if (shown === slider.max && "endsNow" in slider.dataset) address.searchParams.delete("at");
      else address.searchParams.set("at", new Date(Number(shown)).toISOString());
      history.replaceState(null, "", address);
      await Promise.all([undisturbed(refreshLiveParts), pause(LEAST_BETWEEN_FRAMES)]);
      slider.ariaValueText = document.querySelector("#replaying b")?.textContent ?? null;
    }
    isLoading = false;
  };
  slider.addEventListener("input", () => {
    play.ariaPressed = "false";
    show();
  });
  play.addEventListener("click", async () => {
    play.ariaPressed = String(play.ariaPressed !== "true");
    if (slider.value === slider.max) slider.value = slider.min;
    const steps = Math.ceil((Number(slider.max) - Number(slider.min)) / Number(slider.step) / FRAMES);
    while (play.ariaPressed === "true" && !isLoading) {
      await show();
      if (slider.value === slider.max) play.ariaPressed = "false";
      else if (play.ariaPressed === "true") slider.stepUp(steps);
    }
  });
}
