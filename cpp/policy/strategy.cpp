#include "policy/strategy.hpp"

#include <stdexcept>

namespace fastlogit {
namespace {

template <class T>
using Values = std::vector<std::pair<const char*, T>>;

// Calls use(name, member, its values by name).
template <class Use>
void for_members(Strategy& strategy, Use use) {
  use("preconditioner", strategy.preconditioner,
      Values<PreconditionerKind>{{"diagonal", PreconditionerKind::diagonal},
                                 {"common_columns", PreconditionerKind::common_columns},
                                 {"output_blocks", PreconditionerKind::output_blocks},
                                 {"full", PreconditionerKind::full}});
  use("l1_model", strategy.l1_model,
      Values<L1ModelKind>{{"gram", L1ModelKind::gram},
                          {"columns", L1ModelKind::columns},
                          {"secant", L1ModelKind::secant}});
#define FASTLOGIT_SHORTCUT(name) \
  {                              \
    #name, &Strategy::name       \
  }
  const std::pair<const char*, Strategy::Shortcut Strategy::*> shortcuts[] = {
      FASTLOGIT_SHORTCUT(compact),           FASTLOGIT_SHORTCUT(merge_rows),
      FASTLOGIT_SHORTCUT(warm_up),           FASTLOGIT_SHORTCUT(dual_start),
      FASTLOGIT_SHORTCUT(quantize),          FASTLOGIT_SHORTCUT(screen),
      FASTLOGIT_SHORTCUT(extrapolate),       FASTLOGIT_SHORTCUT(sample_hessians),
      FASTLOGIT_SHORTCUT(float32_hessians),  FASTLOGIT_SHORTCUT(sample_steps),
      FASTLOGIT_SHORTCUT(lengthen_steps),    FASTLOGIT_SHORTCUT(foresee_last_step),
      FASTLOGIT_SHORTCUT(conjugate_pairs),   FASTLOGIT_SHORTCUT(short_history),
      FASTLOGIT_SHORTCUT(probe_correlation), FASTLOGIT_SHORTCUT(share_first_block),
      FASTLOGIT_SHORTCUT(keep_diagonal),     FASTLOGIT_SHORTCUT(damp_diagonal),
      FASTLOGIT_SHORTCUT(hessian_products),  FASTLOGIT_SHORTCUT(active_set),
      FASTLOGIT_SHORTCUT(secant_start),      FASTLOGIT_SHORTCUT(whole_working_set),
      FASTLOGIT_SHORTCUT(update_gram),       FASTLOGIT_SHORTCUT(quantize_columns),
      FASTLOGIT_SHORTCUT(focus_sweeps)};
#undef FASTLOGIT_SHORTCUT
  for (const auto& [name, member] : shortcuts)
    use(name, strategy.*member, Values<bool>{{"off", false}, {"on", true}});
}

}  // namespace

void Strategy::force(std::string_view name, std::string_view value) {
  bool known = false;
  for_members(*this, [&](const char* own, auto& member, const auto& values) {
    for (const auto& [text, meaning] : values) {
      if (name == own && value == text) member = meaning, known = true;
    }
  });
  if (!known)
    throw std::invalid_argument("no strategy is " + std::string(name) + "=" + std::string(value));
}

std::vector<Strategy::Choice> Strategy::choices() {
  std::vector<Choice> all;
  Strategy any;
  for_members(any, [&](const char* name, auto&, const auto& values) {
    all.push_back({name, {}});
    for (const auto& value : values) all.back().values.push_back(value.first);
  });
  return all;
}

}  // namespace fastlogit
