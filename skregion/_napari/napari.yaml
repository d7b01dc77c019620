name: skregion
display_name: skregion
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: skregion.widget
      title: Segment an image with skregion
      python_name: skregion._napari.widget:SegmentWidget
    - id: skregion.read_labels
      title: Open skregion's labels
      python_name: skregion._napari.files:get_reader
    - id: skregion.sample
      title: Open the sample image
      python_name: skregion._napari.files:sample
  widgets:
    - command: skregion.widget
      display_name: Segment
  readers:
    # napari picks readers by a file's name alone, and asks the user whenever two match. With "*.tif" here, it would
    # ask about every TIFF.
    - command: skregion.read_labels
      filename_patterns: ["*labels*.tif", "*labels*.tiff", "*labels*.nii", "*labels*.nii.gz", "*labels*.nrrd"]
      accepts_directories: true
  sample_data:
    - command: skregion.sample
      key: coins
      display_name: Coins
