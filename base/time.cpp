#include "base/time.hpp"

#include "base/text.hpp"

namespace sallyport::base {
namespace {

namespace chrono = std::chrono;

/// Writes `value` over the zeros that end at `last`. Every audit line has a time, so this avoids printf.
void put(std::string& text, std::size_t last, long value) {
  for (; value > 0; value /= 10) text.at(last--) = static_cast<char>('0' + value % 10);
}

void put_date(std::string& text, Date date) {
  const chrono::year_month_day parts(date);
  put(text, 3, static_cast<int>(parts.year()));
  put(text, 6, static_cast<unsigned>(parts.month()));
  put(text, 9, static_cast<unsigned>(parts.day()));
}

}  // namespace

Result<Date> parse_date(std::string_view text) {
  if (text.size() == 10 && text[4] == '-' && text[7] == '-') {
    const auto year = parse_unsigned(text.substr(0, 4));
    const auto month = parse_unsigned(text.substr(5, 2));
    const auto day = parse_unsigned(text.substr(8, 2));
    const chrono::year_month_day date(chrono::year(static_cast<int>(year.value_or(0))),
                                      chrono::month(static_cast<unsigned>(month.value_or(0))),
                                      chrono::day(static_cast<unsigned>(day.value_or(0))));
    if (year && date.ok()) return Date(date);
  }
  return Error{quote(text) + " is not a date; write year, month and day, like 2027-06-30"};
}

std::string format_date(Date date) {
  std::string text = "0000-00-00";
  put_date(text, date);
  return text;
}

Date today() {
  return chrono::floor<chrono::days>(chrono::system_clock::now());
}

std::string format_time(chrono::system_clock::time_point time) {
  const Date date = chrono::floor<chrono::days>(time);
  const chrono::hh_mm_ss clock(chrono::floor<chrono::milliseconds>(time - date));
  std::string text = "0000-00-00T00:00:00.000Z";
  put_date(text, date);
  put(text, 12, clock.hours().count());
  put(text, 15, clock.minutes().count());
  put(text, 18, clock.seconds().count());
  put(text, 22, clock.subseconds().count());
  return text;
}

}  // namespace sallyport::base
