// Package conf holds Ferro's settings: each declared once with its type, and merged from every
// source with the origin of each value. The order of the sources is that of [Layer].
package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

// A Layer is a kind of source. A later layer beats an earlier one.
type Layer int

// The layers, weakest first.
const (
	Environment    Layer = iota // the process's variables, after spark-env.sh
	SparkDefaults               // spark-defaults.conf
	FerroTOML                   // ferro.toml
	PropertiesFile              // --properties-file
	ConfFlag                    // --conf, and the --driver-* flags that Spark treats as --conf
	Flag                        // any other flag
)

// A Value is what one source says of one key.
type Value struct {
	Key, Text string
	Layer     Layer
	Origin    string // for people: "--conf", "$MASTER", "/etc/spark/spark-defaults.conf:3"
}

// A Conf is a set of merged settings. It keeps the values that lost, so that they can be shown.
// The zero value is empty and ready to use.
type Conf struct {
	values map[string][]Value // weakest first
	// Warnings describes input that was accepted but is probably a mistake.
	Warnings []string
}

// Add merges one value. Within a layer the last value wins. As in Spark, a key that does not
// start with "spark." is dropped.
func (c *Conf) Add(v Value) {
	if !strings.HasPrefix(v.Key, "spark.") {
		c.warn("ignoring %q from %s: a setting's name starts with \"spark.\"", v.Key, v.Origin)
		return
	}
	if strings.HasPrefix(v.Key, "spark.ferro.") && !declared(v.Key) {
		c.warn("%q from %s is not a Ferro setting: %scheck its spelling", v.Key, v.Origin, DidYouMean(v.Key, keysLike(v.Key)))
	} else if parts := strings.SplitN(v.Key, ".", 3); len(parts) == 3 && parts[1] != "ferro" && declared("spark.ferro."+parts[2]) && DidYouMean(parts[1], []string{"ferro"}) != "" {
		c.warn("%q from %s is not a Ferro setting: did you mean spark.ferro.%s?", v.Key, v.Origin, parts[2])
	}
	if c.values == nil {
		c.values = map[string][]Value{}
	}
	values := c.values[v.Key]
	at := len(values)
	for at > 0 && values[at-1].Layer > v.Layer {
		at--
	}
	if at > 0 && strings.HasSuffix(v.Key, "JavaOptions") {
		if old := values[at-1]; old.Layer == v.Layer && old.Text != v.Text {
			c.warn("%s is set twice, and the value from %s replaces the one from %s: to use both, join them with a space",
				v.Key, v.Origin, old.Origin)
		}
	}
	c.values[v.Key] = slices.Insert(values, at, v)
}

// Lookup returns the value of key that won.
func (c *Conf) Lookup(key string) (Value, bool) {
	values := c.values[key]
	if len(values) == 0 {
		return Value{}, false
	}
	return values[len(values)-1], true
}

// Values returns every value given for key, strongest first.
func (c *Conf) Values(key string) []Value {
	values := slices.Clone(c.values[key])
	slices.Reverse(values)
	return values
}

// Keys returns the keys that have a value, sorted.
func (c *Conf) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

// Family returns the values of the keys that start with a pattern, less its last "*", by the rest of their names.
func (c *Conf) Family(pattern string) map[string]string {
	family := map[string]string{}
	for key, values := range c.values {
		if name, ok := strings.CutPrefix(key, strings.TrimSuffix(pattern, "*")); ok {
			family[name] = values[len(values)-1].Text
		}
	}
	return family
}

// Amounts returns the resources that a component, such as "spark.executor", asks for or offers.
func (c *Conf) Amounts(component string) (amounts map[string]int32, err error) {
	for rest, text := range c.Family(component + ".resource.*") {
		name, isAmount := strings.CutSuffix(rest, ".amount")
		if amount, err := countOrZero.parse(text); isAmount && err != nil {
			return nil, c.Invalid(component+".resource."+rest, err)
		} else if isAmount && amount > 0 {
			if amounts == nil {
				amounts = map[string]int32{}
			}
			amounts[name] = int32(amount)
		}
	}
	return amounts, nil
}

// Given returns each setting as a value of [ConfFlag].
func Given(settings map[string]string, origin string) (values []Value) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		values = append(values, Value{key, settings[key], ConfFlag, origin})
	}
	return values
}

// keysLike returns every declared key, with the last part of key standing for a family's "*".
func keysLike(key string) (keys []string) {
	for _, d := range declarations {
		keys = append(keys, strings.Replace(d.Key, "*", key[strings.LastIndex(key, ".")+1:], 1))
	}
	return keys
}

// DidYouMean returns "did you mean NAME? " for the name nearest to what was typed, to go before a cure. It returns ""
// unless a slip of the fingers would explain the difference. Case and leading dashes do not count.
func DidYouMean(typed string, names []string) (question string) {
	plain := func(name string) string { return strings.ToLower(strings.TrimLeft(name, "-")) }
	typed = plain(typed)
	most := min((len(typed)+2)/3, 3)
	for _, name := range names {
		if len(typed) > len(name)+most {
			continue
		}
		if edits := smetrics.WagnerFischer(typed, plain(name), 1, 1, 1); edits <= most {
			question, most = "did you mean "+name+"? ", edits-1
		}
	}
	return question
}

func (c *Conf) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}
