package submit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ferro-launch/ferro/internal/private"
)

const appNumbers = 10_000

// numberApps returns the source of the four digits that end an embedded cluster's application ids. Event logs are
// named by id, and many clusters start within a second, so a user's clusters share one count. It starts at random,
// for the sake of other users and machines. A cluster that cannot use the cache counts alone.
func numberApps() func() int64 {
	last := rand.Int64N(appNumbers)
	return func() int64 {
		last = (last + 1) % appNumbers
		if shared, err := takeAppNumber(last); err == nil {
			last = shared
		}
		return last
	}
}

// takeAppNumber advances the shared count, which is first if there is none.
func takeAppNumber(first int64) (int64, error) {
	dir, err := private.CacheDir("embedded")
	if err != nil {
		return 0, err
	}
	count := flock.New(filepath.Join(dir, "next-app"))
	if err := count.Lock(); err != nil {
		return 0, err
	}
	defer count.Close()
	next := uint64(first)
	text, _ := os.ReadFile(count.Path())
	_, _ = fmt.Sscan(string(text), &next)
	return int64(next % appNumbers), os.WriteFile(count.Path(), fmt.Append(nil, next+1), 0o600)
}
