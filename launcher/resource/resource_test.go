package resource

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

func TestDiscover(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"gpus":  "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": [\"0\", \"1\", \"1\"]}'",
		"fails": "#!/bin/sh\necho no driver >&2; exit 9",
		"file":  "\uFEFF" + File("spark.worker", []*protocol.Resource{{Name: "gpu", Addresses: []string{"a", "b"}}}) + "\r\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for settings, want := range map[string]string{
		"resource.gpu.amount=1 resource.gpu.discoveryScript=gpus":                    "FERRO_RESOURCE_GPU:0,1]",
		"resource.gpu.amount=2 resource.gpu.discoveryScript=gpus resourcesFile=file": "FERRO_RESOURCE_GPU:a,b]",
		"resource.gpu.amount=3 resource.gpu.discoveryScript=gpus":                    "2 were found",
		"resource.gpu.amount=1":                                    "0 were found",
		"resource.gpu.amount=one":                                  "give a whole number",
		"resource.tpu.amount=1 resource.tpu.discoveryScript=gpus":  `it names "gpu"`,
		"resource.gpu.amount=1 resource.gpu.discoveryScript=fails": "exit status 9: no driver",
		"resourcesFile=gpus":                                       "give a JSON list",
	} {
		c := &conf.Conf{}
		for setting := range strings.FieldsSeq(settings) {
			key, text, _ := strings.Cut(setting, "=")
			c.Add(conf.Value{Key: "spark.worker." + key, Text: text})
		}
		if found, err := Discover(t.Context(), c, "spark.worker"); !strings.Contains(fmt.Sprint(Env(found), err), want) {
			t.Errorf("%s: got %v, %v", settings, found, err)
		}
	}
}

func TestShare(t *testing.T) {
	t.Setenv("FERRO_RESOURCE_GPU", "a,b,c")
	for amount, want := range map[string]string{
		"1": "[map[gpu:[a]] map[gpu:[b]] map[gpu:[c]]]", "2": "[map[gpu:[a b]]]", "0.5": "[map[gpu:[a]] map[gpu:[b]] map[gpu:[c]] map[gpu:[a]]]",
		"4": "its executor has 3", "0.7": "a fraction up to 0.5", "1.5": "a whole number", "NaN": "a whole number",
	} {
		if shares, err := Share(map[string]string{"gpu": amount}, 4); !strings.Contains(fmt.Sprint(shares, err), want) {
			t.Errorf("%s: got %v, %v", amount, shares, err)
		}
	}
}
