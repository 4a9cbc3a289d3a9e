"""Reading radiographs and writing results; knows DICOM and nothing of models."""
