// Renders Plotly and Vega outputs. A custom element also works in an Output widget, which is filled in later.
customElements.define(
  'nbrail-chart',
  class extends HTMLElement {
    async connectedCallback() {
      if (this.firstChild) return;
      const container = this.appendChild(document.createElement('div'));
      const figure = JSON.parse(this.dataset.figure);
      try {
        if (this.dataset.library === 'vega') {
          await window.vegaEmbed(container, figure.spec, figure.options);
          return;
        }
        container.style.height = `${figure.layout?.height ?? 360}px`;
        await window.Plotly.newPlot(container, figure);
        if (!figure.layout?.width) {
          new ResizeObserver(() => {
            if (container.offsetParent) window.Plotly.Plots.resize(container);
          }).observe(this);
        }
      } catch (error) {
        container.textContent = `The chart cannot be displayed: ${error}`;
      }
    }
  },
);
