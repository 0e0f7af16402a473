package conf

import (
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// randomTexts returns the same texts every time, made of the given pieces.
func randomTexts(count int, pieces ...string) (texts []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}
	return texts
}

var propertyPieces = []string{"a", "b", "t", "n", "u", "é", "🚀", " ", "\t", "\f", "=", ":", "#", "!", `\`, `\`, "\n", "\n", "\r\n", "\r", `\u00e9`, `\uD83D\uDE00`, "${a}"}

func TestPropertiesAreReadAsJavaReadsThem(t *testing.T) {
	texts := randomTexts(20_000, propertyPieces...)
	var input strings.Builder
	for _, text := range texts {
		input.WriteString(hex.EncodeToString([]byte(text)) + "\n")
	}
	java := exec.Command("java", "testdata/Load.java")
	java.Stdin = strings.NewReader(input.String())
	output, err := java.Output()
	if err != nil {
		t.Fatal(err)
	}
	answers := strings.Split(string(output), "\n")
	for i, text := range texts {
		want := map[string]string{}
		for _, pair := range strings.Fields(answers[i]) {
			data, _ := hex.DecodeString(pair)
			key, value, _ := strings.Cut(string(data), "\x00")
			want[key] = trimValue(value)
		}
		got := map[string]string{}
		values, err := parseProperties("f", unixLines(text), 0)
		for _, v := range values {
			got[v.Key] = v.Text
		}
		delete(want, "") // Java makes an empty key of a lone backslash at the very end.
		delete(got, "")
		if (err != nil) != (answers[i] == "error") || !maps.Equal(got, want) {
			t.Fatalf("%q: got %q and %v, and Java %q", text, got, err, want)
		}
	}
}

func TestFormattedPropertiesReadBack(t *testing.T) {
	texts := randomTexts(4000, propertyPieces...)
	for pair := range slices.Chunk(texts, 2) {
		key, value := "spark."+pair[0], pair[1]
		got, err := parseProperties("f", FormatProperties(map[string]string{key: value}), 0)
		if err != nil || len(got) != 1 || got[0].Key != key || (got[0].Text == value) != FitsProperties(value) {
			t.Fatalf("%q = %q came back as %+v, %v", key, value, got, err)
		}
	}
}

func TestSplitOptions(t *testing.T) {
	got, err := SplitOptions("a\\ b \"c \\\" d\"\t'e\\f' g\"h i\"j '' $K\u00a0*\n")
	if want := []string{"a b", `c " d`, `e\f`, "gh ij", "", "$K\u00a0*"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{`"a`, `'a`, `a\`} {
		if got, err := SplitOptions(bad); err == nil {
			t.Errorf("%s gave %q", bad, got)
		}
	}
	for options := range slices.Chunk(randomTexts(3000, "a", " ", "'", `"`, `\`, "\n"), 3) {
		if got, err := SplitOptions(JoinOptions(options)); err != nil || !slices.Equal(got, options) {
			t.Fatalf("%q came back as %q, %v", options, got, err)
		}
	}
}
