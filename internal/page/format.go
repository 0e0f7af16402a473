package page

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"strings"
	"time"
)

// formats are the functions of every template. Times are in Unix milliseconds, and memory is in MiB.
func formats() template.FuncMap {
	return template.FuncMap{
		"style": Style, "memory": memory, "took": took, "join": strings.Join,
		"lower": func(state any) string { return strings.ToLower(fmt.Sprint(state)) },
		"date":  func(at int64) string { return time.UnixMilli(at).Format("2006-01-02 15:04:05 MST") },
	}
}

func memory(mib int64) string {
	size, unit := float64(mib), 0
	for ; size >= 1024 && unit < 2; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.10g %ciB", math.Round(size*10)/10, "MGT"[unit])
}

// took returns the time from start to end, or with no end to now.
func took(start, end int64) string {
	switch ms := max(0, cmp.Or(end, time.Now().UnixMilli())-start); {
	case ms < 1000:
		return fmt.Sprintf("%d ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%d s", ms/1000)
	case ms < 3_600_000:
		return fmt.Sprintf("%d min %d s", ms/60_000, ms/1000%60)
	case ms < 86_400_000:
		return fmt.Sprintf("%d h %d min", ms/3_600_000, ms/60_000%60)
	default:
		return fmt.Sprintf("%d d %d h", ms/86_400_000, ms/3_600_000%24)
	}
}
