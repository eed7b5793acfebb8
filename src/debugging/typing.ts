/**
 * Gathers what is typed until `stop`, which gives it. While a console opens, the focus passes through
 * the notebook, where letters are commands that add and delete cells.
 */
export function gatherTyping(): { stop(): string } {
  const letters: string[] = [];
  function onKeyDown(event: KeyboardEvent): void {
    const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState('AltGraph');
    const inDialog = (event.target as Element).closest('.jp-Dialog');
    if (isShortcut || inDialog) {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
    if (event.key === 'Backspace') {
      letters.pop();
    } else if (event.key === 'Enter' && letters.length) {
      letters.push('\n');
    } else if ([...event.key].length === 1) {
      letters.push(event.key);
    }
  }
  window.addEventListener('keydown', onKeyDown, true);
  return {
    stop() {
      window.removeEventListener('keydown', onKeyDown, true);
      return letters.join('');
    },
  };
}
