package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// A packer gives each local file of a job a name in the driver's folder.
type packer struct {
	upload, forSpark bool
	shared           []string          // folders that workers have too
	paths            map[string]string // by name
	files            []artifact.File
}

func missing(path string, cause error) error {
	if failure, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = failure.Err
	}
	return fmt.Errorf("cannot upload %q: %w: check its path, or if it is on the workers write %s/PATH, or list its folder in %s", path, cause, workerScheme, conf.WorkerPaths.Key)
}

func (p *packer) isShared(path string) bool {
	absolute, _ := filepath.Abs(path)
	return !p.upload || slices.ContainsFunc(p.shared, func(folder string) bool {
		inside, err := filepath.Rel(folder, absolute)
		return err == nil && filepath.IsLocal(inside)
	})
}

// list returns a setting's list of files as the driver must get it.
func (p *packer) list(key, list string) (string, error) {
	var named []string
	for _, item := range conf.List(list) {
		items := []string{item}
		if path, local := localPath(strings.ReplaceAll(item, "?", "%3F")); local && !exists(path) {
			if matches := glob(strings.ReplaceAll(path, "%3F", "?")); len(matches) > 0 {
				_, alias, _ := strings.Cut(item, "#")
				items = items[:0]
				for _, match := range matches {
					if strings.Contains(match, "#") {
						return "", fmt.Errorf("cannot upload %q, since # in a list of files starts an alias: rename it", match)
					}
					items = append(items, strings.TrimSuffix(match+"#"+alias, "#"))
				}
			}
		}
		for _, item := range items {
			name, err := p.add(item, key == conf.Archives.Key)
			if err != nil {
				return "", err
			}
			named = append(named, name)
		}
	}
	return strings.Join(named, ","), nil
}

// glob reads a pattern as Hadoop does, for which [!a] is a negation.
func glob(pattern string) []string {
	matches, _ := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	return matches
}

// add returns a path or a URI, with any #alias, as the driver must get it.
func (p *packer) add(item string, archive bool) (string, error) {
	path, local := localPath(item)
	_, alias, _ := strings.Cut(item, "#")
	if !local && !p.forSpark && !strings.HasPrefix(item, workerScheme) {
		return "", fmt.Errorf("cannot get %q for a job that is not Spark's: download it first, or have the job do so", conf.NewRedactor("").Value("", item))
	} else if !local {
		return item, nil
	} else if !p.isShared(path) {
		return p.addFile(path, alias, archive)
	}
	absolute, err := filepath.Abs(path)
	if !p.upload {
		return (&url.URL{Scheme: "file", Path: absolute, Fragment: alias, OmitHost: true}).String(), err
	}
	return p.withAlias(absolute, alias), err
}

func (p *packer) addFile(path, alias string, archive bool) (string, error) {
	file, err := artifact.Stat(path, filepath.Base(path))
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return "", missing(path, err)
	} else if err = cmp.Or(err, artifact.CheckName(cmp.Or(alias, file.GetName()))); err != nil {
		return "", err
	}
	file.Path, _ = filepath.Abs(path)
	if archive {
		if _, err := artifact.ArchiveFormat(file.Name); err != nil {
			return "", err
		} else if p.forSpark && unplain().MatchString(alias) {
			return "", fmt.Errorf("the alias %q is one that Spark misreads: use only letters, digits, dots, dashes and underscores", alias)
		}
		if file.UnpackAs = cmp.Or(alias, file.Name); alias != "" { // Another may have the same name.
			file.Name = fmt.Sprint(len(p.files), "-", unplain().ReplaceAllString(file.Name, "_"))
		}
		return p.withAlias(ArchiveFolder+"/"+file.Name, alias), p.claim(file.UnpackAs, file)
	}
	file.Name = cmp.Or(alias, file.Name)
	return "./" + file.Name, p.claim(file.Name, file)
}

var unplain = lazy.Regexp(`[^\w.-]`)

// withAlias writes a path as Spark reads it, which is as a URI only if it has an alias.
func (p *packer) withAlias(path, alias string) string {
	if alias == "" {
		return path
	} else if !p.forSpark {
		return path + "#" + alias
	}
	return (&url.URL{Path: path, Fragment: alias}).String()
}

// claim gives a file a name in the driver's folder.
func (p *packer) claim(name string, file artifact.File) error {
	other, taken := p.paths[name]
	if !taken {
		p.paths[name], p.files = file.Path, append(p.files, file)
	} else if other != file.Path || file.UnpackAs != "" {
		return fmt.Errorf("the name %q is taken in the driver's folder: give the file another, as in %s#NAME", name, file.Path)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
