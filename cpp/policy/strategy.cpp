#include "policy/strategy.hpp"

#include <algorithm>
#include <stdexcept>

namespace fastlogit {
namespace {

// Calls use(name, member, values), where a value's position is the member's number for it.
template <class Use>
void for_members(Strategy& strategy, Use use) {
  using Values = std::vector<std::string>;
  use("preconditioner", strategy.preconditioner, Values{"diagonal", "output_blocks", "full"});
  use("l1_model", strategy.l1_model, Values{"gram", "columns", "secant"});
#define FASTLOGIT_SHORTCUT(name) \
  {                              \
    #name, &Strategy::name       \
  }
  const std::pair<const char*, Strategy::Shortcut Strategy::*> shortcuts[] = {
      FASTLOGIT_SHORTCUT(warm_up),
      FASTLOGIT_SHORTCUT(quantize),
      FASTLOGIT_SHORTCUT(screen),
      FASTLOGIT_SHORTCUT(extrapolate),
      FASTLOGIT_SHORTCUT(sample_hessians),
      FASTLOGIT_SHORTCUT(float32_hessians),
      FASTLOGIT_SHORTCUT(sample_steps),
      FASTLOGIT_SHORTCUT(lengthen_steps),
      FASTLOGIT_SHORTCUT(foresee_last_step),
      FASTLOGIT_SHORTCUT(conjugate_pairs),
      FASTLOGIT_SHORTCUT(short_history),
      FASTLOGIT_SHORTCUT(probe_correlation),
      FASTLOGIT_SHORTCUT(share_first_block),
      FASTLOGIT_SHORTCUT(keep_diagonal),
      FASTLOGIT_SHORTCUT(damp_diagonal),
      FASTLOGIT_SHORTCUT(hessian_products),
      FASTLOGIT_SHORTCUT(secant_start),
      FASTLOGIT_SHORTCUT(whole_working_set),
      FASTLOGIT_SHORTCUT(update_gram),
      FASTLOGIT_SHORTCUT(focus_sweeps)};
#undef FASTLOGIT_SHORTCUT
  for (const auto& [name, member] : shortcuts) use(name, strategy.*member, Values{"off", "on"});
}

}  // namespace

void Strategy::force(std::string_view name, std::string_view value) {
  bool known = false;
  for_members(*this, [&]<class T>(const char* own, std::optional<T>& member, const auto& values) {
    const auto found = std::ranges::find(values, value);
    if (name != own || found == values.end()) return;
    member = T(found - values.begin());
    known = true;
  });
  if (!known)
    throw std::invalid_argument("no strategy is " + std::string(name) + "=" + std::string(value));
}

std::vector<Strategy::Choice> Strategy::choices() {
  std::vector<Choice> all;
  Strategy any;
  for_members(any,
              [&](const char* name, auto&, const auto& values) { all.push_back({name, values}); });
  return all;
}

}  // namespace fastlogit
