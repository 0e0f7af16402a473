// Package resource finds devices such as GPUs, and tells a job of those that it has been given. The files and the
// scripts' output have Spark's formats.
package resource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/protocol"
)

const scriptTimeout = time.Minute

// An allocation is one entry of a resources file.
type allocation struct {
	ID struct {
		Component string `json:"componentName"`
		Name      string `json:"resourceName"`
	} `json:"id"`
	Addresses []string `json:"addresses"`
}

// Discover returns the resources that settings give a component, such as "spark.worker": from its resources file,
// or else from each one's discovery script.
func Discover(ctx context.Context, c *conf.Conf, component string) (resources []*protocol.Resource, err error) {
	amounts, err := c.Amounts(component)
	if err != nil {
		return nil, err
	}
	found := map[string][]string{}
	if file, set := c.Lookup(component + ".resourcesFile"); set {
		var allocations []allocation
		data, err := os.ReadFile(file.Text)
		if err == nil {
			err = decode(data, &allocations)
		}
		if err != nil {
			return nil, c.Invalid(file.Key, fmt.Errorf("%w: give a JSON list of ids with addresses", err))
		}
		for _, a := range allocations {
			if a.ID.Component == component {
				found[a.ID.Name] = a.Addresses
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		prefix := component + ".resource." + name
		if script, set := c.Lookup(prefix + ".discoveryScript"); set && found[name] == nil {
			if found[name], err = runScript(ctx, script.Text, name); err != nil {
				return nil, c.Invalid(script.Key, fmt.Errorf(`%w: it must print {"name": %q, "addresses": ["0"]}`, err, name))
			}
		}
		if have := len(distinct(found[name])); have < int(amounts[name]) {
			return nil, c.Invalid(prefix+".amount", fmt.Errorf("%d were found: lower it, or check %s.discoveryScript", have, prefix))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		resources = append(resources, &protocol.Resource{Name: name, Addresses: distinct(found[name])})
	}
	return resources, nil
}

func decode(data []byte, into any) error {
	return json.Unmarshal([]byte(strings.TrimPrefix(string(data), "\uFEFF")), into)
}

func distinct(addresses []string) (kept []string) {
	for _, address := range addresses {
		if !slices.Contains(kept, address) {
			kept = append(kept, address)
		}
	}
	return kept
}

func runScript(ctx context.Context, script, name string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	if !strings.Contains(script, "/") {
		script = "./" + script
	}
	cmd := exec.CommandContext(ctx, script)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%w: %s", err, install.LastLine(failure.Stderr))
	} else if err != nil {
		return nil, err
	}
	var printed struct {
		Name      string
		Addresses []string
	}
	if err = decode(output, &printed); err == nil && printed.Name != name {
		err = fmt.Errorf("it names %q", printed.Name)
	}
	return printed.Addresses, err
}

// File returns the resources file that gives a component, such as "spark.executor", its resources.
func File(component string, resources []*protocol.Resource) string {
	allocations := make([]allocation, len(resources))
	for i, r := range resources {
		allocations[i].ID.Component, allocations[i].ID.Name, allocations[i].Addresses = component, r.Name, r.Addresses
	}
	data, _ := json.Marshal(allocations) // It holds only text.
	return string(data)
}

var unfit = lazy.Regexp(`\W`)

func variable(name string) string {
	return "FERRO_RESOURCE_" + strings.ToUpper(unfit().ReplaceAllString(name, "_"))
}

// Env returns the variables that tell a process of its resources, such as FERRO_RESOURCE_GPU=0,1.
func Env(resources []*protocol.Resource) conf.Env {
	env := conf.Env{}
	for _, r := range resources {
		env[variable(r.Name)] = strings.Join(r.Addresses, ",")
	}
	return env
}

// Own returns the addresses of one kind that this process has been given.
func Own(name string) []string { return conf.List(os.Getenv(variable(name))) }

// Share divides this process's resources among at most so many slots. amounts are the values of
// spark.task.resource.NAME.amount, by name. A fraction lets several slots have one address.
func Share(amounts map[string]string, slots int) ([]map[string][]string, error) {
	shares := make([]map[string][]string, slots)
	for name, text := range amounts {
		amount, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
		each, sharers, own := int(amount), 1, Own(name)
		if amount > 0 && amount <= 0.5 {
			each, sharers = 1, int(min(1/amount, float64(slots)))
		} else if amount < 1 || float64(each) != amount {
			return nil, fmt.Errorf("spark.task.resource.%s.amount is %q: give a whole number, or a fraction up to 0.5", name, text)
		}
		groups := len(own) / each
		if groups == 0 {
			return nil, fmt.Errorf("a task needs %s of %s, and its executor has %d: raise spark.executor.resource.%[2]s.amount", text, name, len(own))
		}
		shares = shares[:min(len(shares), groups*sharers)]
		for i := range shares {
			if shares[i] == nil {
				shares[i] = map[string][]string{}
			}
			shares[i][name] = own[i%groups*each:][:each:each]
		}
	}
	return shares, nil
}

// TaskAmounts returns the values that [Share] takes.
func TaskAmounts(c *conf.Conf) map[string]string {
	amounts := map[string]string{}
	for rest, text := range c.Family("spark.task.resource.*") {
		if name, ok := strings.CutSuffix(rest, ".amount"); ok {
			amounts[name] = text
		}
	}
	return amounts
}
