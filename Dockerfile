# JupyterLab on the demo:
#   docker build -t nbrail-demo . && docker run --init --rm -p 127.0.0.1:8888:8888 nbrail-demo
FROM python:3.15-slim AS build
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheels /source

FROM python:3.15-slim
COPY --from=build /wheels /wheels
RUN pip install --no-cache-dir "$(echo /wheels/*.whl)[demo]" && useradd --create-home demo
USER demo
WORKDIR /home/demo
RUN NBRAIL_SERVICE=0 nbrail demo --no-lab
WORKDIR /home/demo/nbrail-demo
EXPOSE 8888
CMD ["jupyter", "lab", "--ip=0.0.0.0", "--no-browser", "--LabApp.default_url=/lab/tree/wine.ipynb"]
