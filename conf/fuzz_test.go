package conf

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
)

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		"# note\r\nspark.a = b\\\n c\\u00e9\\uD83D\\uDE00\n! note\nspark\\:b:\\t",
		"\"spark.a\" = 'b'\n[spark.c]\nd = [1, 2.0, [true]]\ne = {f = \"\"\"g\n\"\"\"} # note\n[[h]]\ni = 2020-01-02",
		"spark.a = 1\nspark.a.password = 2",
		`-Da="b \" c" 'd\e' f\ g -Xmx1g`,
		"512m", "8191PB", "30min", "1h2.5s", "true", "a, b,,",
		"local[*, 3]", "local-cluster[2,1,1024]", "spark://a:7077,[::1]:1", "k8s://a:1",
		"a=" + strings.Repeat("{a=", 1000), strings.Repeat("a.", 1000) + "a=1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		properties, _ := parseProperties("f", unixLines(text), 0)
		flattened, _ := parseTOML("f", text, 0)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(MiB+16*KiB*Size(len(text))) {
			t.Errorf("%d bytes took %d to read", len(text), used)
		}
		checkProperties(t, properties)
		checkTOML(t, flattened)
		checkOptions(t, text)
		checkUnits(t, text)
		checkMasterURL(t, text)
	})
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"a\r\nb\rc\n", "\xef\xbb\xbfa", "\xff\xfea\x00\r\x00", "\xfe\xff\xd8", "caf\xe9\x00"} {
		f.Add([]byte(seed))
	}
	path := f.TempDir() + "/file"
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if text, _ := readText(path); strings.ContainsAny(text, "\r\x00") {
			t.Errorf("got %q", text)
		}
	})
}

// byKey returns the last value of each key, with prefix before the key.
func byKey(prefix string, values []Value) map[string]string {
	settings := map[string]string{}
	for _, v := range values {
		settings[prefix+v.Key] = v.Text
	}
	return settings
}

func checkProperties(t *testing.T, values []Value) {
	want := byKey("spark.", values)
	if got, err := parseProperties("f", FormatProperties(want), 0); err != nil || !maps.Equal(byKey("", got), want) {
		t.Errorf("the properties %q came back as %+v, %v", want, got, err)
	}
}

func checkTOML(t *testing.T, values []Value) {
	want := byKey("spark.", values)
	for name := range want {
		if len(name) > maxNameLength/8 || strings.Count(name, ".") >= maxNameParts { // The prefix and escapes may pass a limit.
			return
		}
	}
	flat, _ := toml.Marshal(want)
	if got, err := parseTOML("f", string(flat), 0); err != nil || len(want) != len(values) || !maps.Equal(byKey("", got), want) {
		t.Errorf("the TOML %+v came back as %+v, %v", values, got, err)
	}
}

func checkOptions(t *testing.T, text string) {
	options, _ := SplitOptions(text)
	if utf8.ValidString(text) {
		options = append(options, text)
	}
	if got, err := SplitOptions(JoinOptions(options)); err != nil || !slices.Equal(got, options) {
		t.Errorf("the options %q came back as %q, %v", options, got, err)
	}
}

func checkUnits(t *testing.T, text string) {
	if size, err := ParseSize(text); err == nil {
		if got, err := parseBytes(size.String()); err != nil || got != size {
			t.Errorf("the size %v came back as %v, %v", size, got, err)
		}
	}
	if d, err := ParseDuration(text); err == nil {
		if got, err := ParseDuration(d.String()); err != nil || got != d {
			t.Errorf("the time %v came back as %v, %v", d, got, err)
		}
	}
	if items := List(text); !slices.Equal(List(strings.Join(items, ",")), items) {
		t.Errorf("the list %q does not come back", items)
	}
	for _, d := range declarations {
		_ = d.check(text)
	}
}

func checkMasterURL(t *testing.T, text string) {
	url, err := ParseMasterURL(text)
	valid := map[MasterKind]bool{
		Local:        url.Cores >= 0 && url.Failures > 0,
		LocalCluster: url.Workers > 0 && url.Workers <= maxLocalWorkers && url.Cores > 0 && url.Memory >= MiB,
		Standalone:   StandaloneURL(url.Addresses...) == text,
		External:     true,
	}
	if err == nil && !valid[url.Kind] {
		t.Errorf("the master is %+v", url)
	}
}
