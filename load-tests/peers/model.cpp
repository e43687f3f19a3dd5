// A C interface to a model that CatBoost exported, which the compiler is given with -include.
// The rows are built beforehand, so that only CatBoost's own work is timed.

#include <cstdint>
#include <cstdlib>

namespace {
struct Row {
    std::vector<float> floats;
    std::vector<std::string> categories;
};

std::vector<Row> rows;
std::uint64_t allocations = 0;
}  // namespace

void* operator new(std::size_t bytes) {
    ++allocations;
    void* memory = std::malloc(bytes);
    if (!memory) std::abort();
    return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

extern "C" {
void add_row(const float* floats, std::size_t count) { rows.push_back({{floats, floats + count}, {}}); }
void add_category(const char* text, std::size_t bytes) { rows.back().categories.emplace_back(text, bytes); }
double predict(std::size_t row) { return ApplyCatboostModel(rows[row].floats, rows[row].categories); }
std::uint64_t allocation_count() { return allocations; }
}
