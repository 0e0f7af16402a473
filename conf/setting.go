package conf

import (
	"fmt"
	"slices"
	"strings"
)

// A Role is a set of Ferro's programs. Each checks only the settings that it reads, so that one
// folder of files can serve them all.
type Role int

// The roles.
const (
	Submit Role = 1 << iota
	Master
	Worker
	GoDriver // a program that uses driverrt
)

// A Declaration describes a setting, whatever its type.
type Declaration struct {
	Key     string   // one that ends in "*" stands for a family: see [Conf.Family]
	Alias   string   // an older name, which Spark still reads
	Default string   // as a user would write it; empty for none
	Env     []string // variables that stand in for it, strongest first
	Roles   Role
	Doc     string
	Unit    string // the kind of value

	check func(string) error
}

// A Setting is a declaration with its Go type.
type Setting[T any] struct {
	Declaration
	parse func(string) (T, error)
}

// A unit is a kind of value: its name for people and its parser, whose errors give the cure.
type unit[T any] struct {
	name  string
	parse func(string) (T, error)
}

var declarations []Declaration

func declare[T any](u unit[T], d Declaration) Setting[T] {
	d.Unit = u.name
	d.check = func(text string) error {
		_, err := u.parse(text)
		return err
	}
	declarations = append(declarations, d)
	return Setting[T]{d, u.parse}
}

// lookup returns the value that won, under either name.
func (d Declaration) lookup(c *Conf) (Value, bool) {
	if v, ok := c.Lookup(d.Key); ok {
		return v, true
	}
	return c.Lookup(d.Alias)
}

func declared(key string) bool {
	return slices.ContainsFunc(declarations, func(d Declaration) bool {
		prefix, family := strings.CutSuffix(d.Key, "*")
		return d.Key == key || family && strings.HasPrefix(key, prefix)
	})
}

// Get returns the setting's value, else its default, else the zero value. It relies on
// [Conf.Check] having passed.
func (s Setting[T]) Get(c *Conf) T {
	value, _ := s.parse(s.Text(c))
	return value
}

// Text returns the setting's value as it was written, else its default.
func (d Declaration) Text(c *Conf) string {
	if v, ok := d.lookup(c); ok {
		return v.Text
	}
	return d.Default
}

// IsSet reports whether any source gave the setting a value.
func (d Declaration) IsSet(c *Conf) bool {
	_, ok := d.lookup(c)
	return ok
}

// Check reports the first setting of the role whose value is not valid.
func (c *Conf) Check(role Role) error {
	for _, d := range declarations {
		if v, ok := d.lookup(c); ok && d.Roles&role != 0 {
			if err := d.check(v.Text); err != nil {
				return c.Invalid(v.Key, err)
			}
		}
	}
	return nil
}

// Invalid returns an error that blames the value of key, names its origin and ends with cure.
func (c *Conf) Invalid(key string, cure error) error {
	v, _ := c.Lookup(key)
	return fmt.Errorf("%s is %q (from %s): %w", key, c.Redactor().Value(key, v.Text), v.Origin, cure)
}
