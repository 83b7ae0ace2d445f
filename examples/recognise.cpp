// Runs a frame graph on one image with ONNX Runtime, and prints each sign. docs/export.md says how to build it.
#include <onnxruntime_cxx_api.h>

#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <string>

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

static std::map<int, std::string> read_labels(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("Cannot read " + path + ". Give the export's labels.txt.");
  std::map<int, std::string> labels;
  for (int id; file >> id >> std::ws;) std::getline(file, labels[id]);
  return labels;
}

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("Usage: recognise FRAME_GRAPH.onnx labels.txt IMAGE");
  const auto labels = read_labels(argv[2]);
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "recognise");
  Ort::Session session(environment, argv[1], Ort::SessionOptions());
  const auto shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();  // 1, height, width, 3

  int width, height, channels;
  const std::unique_ptr<uint8_t[], void (*)(void*)> pixels(stbi_load(argv[3], &width, &height, &channels, 3), stbi_image_free);
  if (!pixels || height != shape[1] || width != shape[2]) {
    throw std::runtime_error("Give a JPEG or PNG of " + std::to_string(shape[2]) + "x" + std::to_string(shape[1]) + ".");
  }
  const size_t bytes = size_t(width) * height * 3;
  for (size_t at = 0; at < bytes; at += 3) std::swap(pixels[at], pixels[at + 2]);  // the graph takes BGR

  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const auto frame = Ort::Value::CreateTensor(memory, pixels.get(), bytes, shape.data(), shape.size());
  const char* input = "frame_bgr";
  const char* names[] = {"boxes_xyxy", "class_ids", "scores", "zones", "plates", "overflow"};
  const auto outputs = session.Run(Ort::RunOptions(), &input, &frame, 1, names, 6);

  const float *boxes = outputs[0].GetTensorData<float>(), *scores = outputs[2].GetTensorData<float>();
  const auto number = [&](int output, size_t place) { return outputs[output].GetTensorData<int32_t>()[place]; };
  const size_t places = outputs[1].GetTensorTypeAndShapeInfo().GetElementCount();
  for (size_t place = 0; place < places && number(1, place) >= 0; ++place) {
    const float* box = boxes + 4 * place;
    std::cout << labels.at(number(1, place)) << (number(3, place) ? ", zone" : "") << (number(4, place) ? ", plate" : "")
              << '\t' << scores[place] << '\t' << box[0] << ' ' << box[1] << ' ' << box[2] << ' ' << box[3] << '\n';
  }
  if (number(5, 0)) throw std::runtime_error("The image has more boxes than the graph has places, so signs may be missing.");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
