"""Boxes as labelling tools write them: YOLO, COCO and Pascal VOC.

The libraries that read all three bring a second OpenCV or a deep learning framework, so the readers are our own.
"""
