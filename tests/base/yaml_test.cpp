#include "base/yaml.hpp"

#include "expect.hpp"

namespace sallyport::base::yaml {
namespace {

using test::fails_with;

TEST(Yaml, MistakesNameTheirPlaceAndFix) {
  const std::pair<std::string, std::string> cases[] = {
      {"a: 1\nb: 2\na: 3\n", "f:3:1: duplicate key 'a'; merge it with the one on line 1"},
      {"a: 1\n---\nb: 2\n", "f:2:1: a second document"},
      {"a: \"x\nb: y\"\n", "f:1:4: this quote is not closed"},
      {"a: 'x\nb: y\n", "f:1:4: this quote is not closed"},
      {"a:\n  - *.example.com\n", "needs quotes"},
      {"a:\n  - *\n", "needs quotes"},
      {"a: &x [*x]\n", "refers to a value that contains it"},
      {"a: !!binary x\n", "tags are not supported"},
      {"# nothing\n", "the file is empty"},
      {std::string("\xff\xfe"
                   "a\0:\0",
                   6),
       "save the file as UTF-8"},
      {std::string(100, '[') + std::string(100, ']'), "limit of 32 levels"},
  };
  for (const auto& [text, message] : cases) EXPECT_TRUE(fails_with(parse(text, "f"), message)) << text;
}

TEST(Yaml, AliasExpansionIsBounded) {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    text += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
    for (int i = 0; i < 10; ++i) text += "*a" + std::to_string(level - 1) + ", ";
    text += "x]\n";
  }
  EXPECT_TRUE(fails_with(parse(text, "f"), "counting those that aliases repeat"));
}

TEST(Yaml, EveryWayOfSavingReadsTheSame) {
  for (const char* text : {"\xef\xbb\xbf# c\r\na: 0443\r\nb: 'it''s'\r\n", "# c\ra: 0443\rb: \"it's\"\r",
                           "---\na: 443\nb: it's\n---\n"}) {
    const Node root = *parse(text, "f");
    EXPECT_EQ(root.require("a").number(1, 65535), 443U);
    EXPECT_EQ(root.require("b").text(), "it's");
    EXPECT_EQ(root.require("b").line(), 3);
  }
}

TEST(Yaml, MergeKeysYieldToOwnKeys) {
  const Node root = *parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n", "f");
  EXPECT_EQ(root.require("b").require("x").text(), "1");
  EXPECT_EQ(root.require("b").require("y").text(), "3");
}

TEST(Yaml, AccessorsRefuseOtherTypes) {
  const Node root = *parse("deny: bad.example\nalow:\n\nlast: 1\n", "f");
  EXPECT_TRUE(
      fails_with(catch_mistakes([&] { return root.require("deny").items(); }), "f:1:7: expected a list"));
  EXPECT_TRUE(
      fails_with(catch_mistakes([&] { return root.require("alow").text(); }), "f:2:1: expected a single"));
  const auto keys = catch_mistakes([&] {
    root.allow_keys({"deny", "allow", "last"});
    return true;
  });
  EXPECT_TRUE(fails_with(keys, "f:2:1: unknown key 'alow'; did you mean 'allow'?"));
}

}  // namespace
}  // namespace sallyport::base::yaml
