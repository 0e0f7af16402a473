package conf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/ferro-launch/ferro/internal/lazy"
)

// parseTOML reads ferro.toml. A setting's name is its tables and key, joined by dots.
func parseTOML(path, text string, layer Layer) ([]Value, error) {
	if !shallow(text) {
		return nil, fmt.Errorf(`%s: a name is over %d bytes, or nested over %d deep: write each setting as "spark.some.name" = "value"`, path, maxNameLength, maxNameParts)
	}
	var root map[string]any
	meta, err := toml.Decode(text, &root)
	if parseError, ok := errors.AsType[toml.ParseError](err); ok {
		message, line := parseError.Message, parseError.Position.Line
		if all := lines(text); (&Conf{}).Redactor().Sensitive(all[min(max(line, 1), len(all))-1]) { // The message quotes the line.
			message = "this line is not valid TOML"
		}
		return nil, fmt.Errorf(`%s:%d: %s: write each setting once, as "spark.some.name" = "value"`, path, line, message)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var values []Value
	seen := map[string]bool{}
	for _, key := range meta.Keys() {
		if meta.Type(key...) == "Hash" {
			continue
		}
		name := strings.Join(key, ".")
		if seen[name] {
			return nil, fmt.Errorf("%s: %s is set twice: keep one", path, name)
		}
		seen[name] = true
		var value any = root
		for _, part := range key {
			table, _ := value.(map[string]any)
			value = table[part]
		}
		text, err := tomlText(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %s %w", path, name, err)
		}
		values = append(values, Value{name, text, layer, path})
	}
	return values, nil
}

// Limits on a name with its tables. A list counts as a part.
const maxNameLength, maxNameParts = 1024, 32

const tomlString = `"""(?:\\.?|[^\\])*?(?:"{3,5}|$)|'''.*?(?:'{3,5}|$)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?`

// tomlToken matches a key or a plain value, a comment, or one mark.
var tomlToken = lazy.Regexp(`(?s)(?:` + tomlString + `|[^][{}=,#\n])+|#[^\n]*|.`)

// shallow reports whether every name is within the limits. The library has none, and takes memory in the
// square of a name's depth.
func shallow(text string) bool {
	path := []string{"", ""} // the table, and then the key at each depth
	word, inValue := "", false
	for _, token := range tomlToken().FindAllString(text, -1) {
		switch token {
		case "[", "{":
			path = append(path, "")
		case "]", "}":
			if path = path[:max(len(path)-1, 2)]; !inValue {
				path[0], path[1] = word, ""
			}
		case "=":
			path[len(path)-1], inValue = word, true
		case "\n":
			inValue = inValue && len(path) > 2
		default:
			word = strings.TrimSpace(token)
			continue
		}
		if name := strings.Join(path, "."); len(name) > maxNameLength || strings.Count(name, ".") > maxNameParts {
			return false
		}
	}
	return true
}

// tomlText writes a value as Spark reads it. A list is joined by commas.
func tomlText(value any) (string, error) {
	switch v := value.(type) {
	case string, int64, bool:
		return fmt.Sprint(v), nil
	case float64:
		text := strconv.FormatFloat(v, 'f', -1, 64)
		if _, err := strconv.Atoi(text); err == nil {
			text += ".0"
		}
		return text, nil
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			var err error
			if items[i], err = tomlText(item); err != nil {
				return "", err
			}
		}
		return strings.Join(items, ","), nil
	case map[string]any:
		// The library keeps the table and silently drops the value.
		return "", errors.New("is both a value and the start of other names: put each of those names, whole, in double quotes")
	}
	return "", errors.New("is not text, a number, true, false or a list of those: put it in double quotes")
}
