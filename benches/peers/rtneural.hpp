// RTNeural's side of the comparison. `rtneural.py` adds the networks, and calls them as a shared library.

#include <RTNeural/RTNeural.h>

#include <algorithm>
#include <vector>

using namespace RTNeural;

// Hands out a network's tensors, which lie one after another.
struct Tensors {
    const float* next;

    std::vector<float> vector(int length) {
        next += length;
        return {next - length, next};
    }

    std::vector<std::vector<float>> matrix(int rows, int columns) {
        std::vector<std::vector<float>> result;
        for (int row = 0; row < rows; ++row) {
            result.push_back(vector(columns));
        }
        return result;
    }
};

// Predicts each of `count` inputs, which are `stride` numbers apart, `repeats` times over.
template <typename Net>
void run(Net& net, const float* inputs, int stride, float* outputs, int count, int repeats) {
    for (int repeat = 0; repeat < repeats; ++repeat) {
        for (int sample = 0; sample < count; ++sample) {
            // As `black_box` does on the other side, this keeps the compiler from moving work out of the loop.
            asm volatile("" : : "r"(&net), "r"(inputs), "r"(outputs) : "memory");
            net.forward(inputs + sample * stride);
            std::copy_n(net.getOutputs(), Net::output_size, outputs + sample * Net::output_size);
        }
    }
}
