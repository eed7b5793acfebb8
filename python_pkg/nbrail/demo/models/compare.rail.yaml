name: compare
params:
  test_share: 0.3 # Share of the wines kept aside for testing
  models: [forest, logistic, neighbours] # The models to train
steps:
  split:
    run: split.ipynb
    outputs: [data/train.csv, data/test.csv]
    returns: [rows]
  train:
    run: train.ipynb
    needs: [split]
    for_each: {model: "{{ params.models }}"}
    returns: [accuracy]
  report:
    run: report.ipynb
    needs: [train]
    params: {scores: "{{ steps.train.accuracy }}"}
    outputs: [data/accuracy.png]
    returns: [best]
