package conf

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Redacted stands in for a secret, as it does in Spark.
const Redacted = "*********(redacted)"

// sensitiveNames is the default of spark.redaction.regex, and a URL that holds a password.
const sensitiveNames = `(?i:secret|password|token|access[.]?key)|://[^/@:\s]*:[^/@\s]+@`

// A Redactor hides secrets in what Ferro prints, and keeps them off command lines.
type Redactor struct{ sensitive *regexp.Regexp }

// Redactor returns the redactor for these settings. If spark.redaction.regex uses syntax that only
// Java has, it hides every value.
func (c *Conf) Redactor() Redactor { return NewRedactor(RedactionRegex.Get(c)) }

// NewRedactor returns the redactor for this value of spark.redaction.regex.
func NewRedactor(more string) Redactor {
	pattern := sensitiveNames
	if more != "" {
		pattern += "|(?:" + more + ")"
	}
	sensitive, err := regexp.Compile(pattern)
	if err != nil {
		sensitive = regexp.MustCompile("")
	}
	return Redactor{sensitive}
}

// Sensitive reports whether text may name or hold a secret.
func (r Redactor) Sensitive(text string) bool { return r.sensitive.MatchString(text) }

// Value returns a setting's value as it may be shown. As in Spark, a match in either the key or
// the value hides the value.
func (r Redactor) Value(key, value string) string {
	if r.Sensitive(key) || r.Sensitive(value) {
		return Redacted
	}
	return value
}

// shortestSecret keeps values such as "false" from being taken for one.
const shortestSecret = 6

// Conceal returns text without the sensitive values among some settings or variables.
func (r Redactor) Conceal(text string, values map[string]string) string {
	var secrets []string
	for key, value := range values {
		if len(value) >= shortestSecret && strings.Contains(text, value) && r.Value(key, value) != value {
			secrets = append(secrets, value)
		}
	}
	slices.SortFunc(secrets, func(x, y string) int { return cmp.Or(len(y)-len(x), strings.Compare(x, y)) }) // One may hold another.
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, Redacted)
	}
	return text
}

// Args returns a command's arguments as they may be shown: the value in name=value, or after a
// flag with a sensitive name, is hidden.
func (r Redactor) Args(args []string) []string {
	shown := make([]string, len(args))
	for i, arg := range args {
		name, value, isPair := strings.Cut(arg, "=")
		switch {
		case i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && r.Sensitive(args[i-1]),
			strings.Contains(name, "://") && r.Sensitive(name):
			shown[i] = Redacted
		case isPair:
			shown[i] = name + "=" + r.Value(name, value)
		default:
			shown[i] = arg
		}
	}
	return shown
}
