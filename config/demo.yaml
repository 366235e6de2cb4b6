# The demo, which runs whenever no input is named. Its people are simulated: raw T1, FDG and amyloid
# images as a BIDS folder, and tables of CSF and memory. One PET is filed under the wrong tracer, and one
# more person is a new patient to predict for. Nothing here reaches a run on your own data.
analyses:
  ad_vs_cn:
    title: Early Alzheimer's disease against controls
    label: diagnosis
    positive: [AD]
    negative: [CN]
    modalities: [gm, fdg, csf]
    methods:
      - ensemble   # the first three are the default
      - m2tfs
      - logistic
      - mk_svm
      - {name: CSF-only, method: logistic, modalities: [csf]}   # to show what the scans add
    protocol: {folds: 5, repeats: 3, inner_folds: 3}
  missing_pet:
    title: The same with amyloid PET, which many of the people lack
    label: diagnosis
    positive: [AD]
    negative: [CN]
    modalities: [gm, amyloid, memory]
    methods: [ensemble, imsf]
    protocol: {folds: 5, repeats: 3, inner_folds: 3}
