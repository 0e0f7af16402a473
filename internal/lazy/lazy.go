// Package lazy puts work off until it is needed. Most of a quick command's time is its packages' initialisation.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern on first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
