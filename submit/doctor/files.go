package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/protocol"
)

const (
	// leastRoom holds a Spark release and its start-up cache.
	leastRoom = conf.GiB
	// leastSecret is the length below which a secret may be guessed.
	leastSecret = 16
)

func (e *exam) folders() {
	e.folder(Failure, "TMPDIR", os.TempDir())
	own := func(variable, dir string, err error) {
		if err != nil {
			e.say(Failure, "folders", "%v", err)
		} else {
			e.folder(Failure, variable, dir)
		}
	}
	cache, err := private.CacheDir("")
	own("XDG_CACHE_HOME", cache, err)
	state, err := private.StateDir()
	own("XDG_STATE_HOME", state, err)

	// These are only warnings, since the daemons may run as another user.
	daemons := func(key string, dirs ...string) {
		for _, dir := range dirs {
			if dir != "" {
				e.folder(Warning, key, nearest(dir))
			}
		}
	}
	daemons(conf.StateDir.Key, conf.StateDir.Get(e.master))
	daemons(conf.ArtifactDir.Key, conf.ArtifactDir.Get(e.master))
	daemons(conf.WorkDir.Key, conf.WorkDir.Get(e.worker))
	daemons(conf.LocalDirs.Key, conf.List(conf.LocalDirs.Get(e.worker))...)
}

// nearest returns dir, or if that has yet to be made the folder that it would be made under.
func nearest(dir string) string {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		return nearest(filepath.Dir(dir))
	}
	return dir
}

// folder checks that dir, which the setting or variable name chooses, can be written and has room.
func (e *exam) folder(level Level, name, dir string) {
	var disk unix.Statfs_t
	err := unix.Access(dir+"/", unix.W_OK|unix.X_OK)
	if err == nil {
		err = unix.Statfs(dir, &disk)
	}
	switch free := conf.Size(disk.Bavail) * conf.Size(disk.Bsize); {
	case err != nil:
		e.say(level, "folders", "cannot write in %s (%v): set %s to a folder that you can write", dir, err, name)
	case free < leastRoom:
		e.say(Warning, "folders", "%s has only %d MiB free: make room, or set %s to a folder on a larger disk", dir, free/conf.MiB, name)
	default:
		e.say(OK, "folders", "%s has %d GiB free (%s)", dir, free/conf.GiB, name)
	}
}

var lineNumber = lazy.Regexp(`:\d+$`)

// secret returns the guard that the settings ask for, if its secret can be read.
func (e *exam) secret() (protocol.Guard, bool) {
	guard, err := protocol.NewGuard(e.Conf)
	if err != nil {
		e.say(Failure, "secret", "%v", err)
		return guard, false
	} else if guard.Secret() == "" {
		e.say(OK, "secret", "none is set, so loopback admits only your own OS user")
		return guard, true
	}
	source := conf.SecretFile.Get(e.Conf)
	if direct, _ := e.Conf.Lookup(conf.Secret.Key); guard.IsSecret(direct.Text) || source == "" {
		source = lineNumber().ReplaceAllString(direct.Origin, "")
	}
	if info, err := os.Stat(source); err == nil && info.Mode()&0o026 != 0 {
		e.say(Warning, "secret", "%s has mode %o, so other users may read or change the secret, and run code as you: run `chmod g-w,o= %[1]s`", source, info.Mode().Perm())
	} else if len(guard.Secret()) < leastSecret {
		e.say(Warning, "secret", "the one from %s is short enough to guess: make another with `openssl rand -hex 32`", source)
	} else {
		e.say(OK, "secret", "from %s", source)
	}
	return guard, true
}
