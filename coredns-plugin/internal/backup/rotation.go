package backup

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// nameLayout is in UTC, so that names sort by age through a change of summer time.
const nameLayout = "2006-01-02T150405Z"

// abandonedAfter is far longer than a backup takes, so a partial one of that age has no writer.
const abandonedAfter = 24 * time.Hour

var partialName = regexp.MustCompile(`^\.(.+)\.partial-\d+$`)

// Rotation is a directory of backups that are named after their times.
type Rotation struct {
	Dir string
	// Keep is how many backups stay. It is at least 1.
	Keep int
}

// Path is the directory for the backup of a time.
func (r Rotation) Path(takenAt time.Time) string {
	return filepath.Join(r.Dir, takenAt.UTC().Format(nameLayout))
}

// Prune deletes the oldest backups beyond Keep, and returns their paths. The one of latest stays even if the clock was set
// back. Whatever has another name than Path gives, or no manifest, stays and does not count.
func (r Rotation) Prune(latest time.Time) (deleted []string, err error) {
	entries, err := os.ReadDir(r.Dir)
	if err != nil {
		return nil, err
	}
	var earlier, abandoned []string
	for _, entry := range entries {
		path := filepath.Join(r.Dir, entry.Name())
		switch {
		case !entry.IsDir() || path == r.Path(latest):
		case isAbandoned(entry.Name(), latest):
			abandoned = append(abandoned, path)
		case isRotated(path):
			earlier = append(earlier, path)
		}
	}
	for _, path := range earlier[:max(0, len(earlier)-(r.Keep-1))] {
		// Under this name, a deletion that is cut short leaves nothing that looks like a backup.
		partial := filepath.Join(r.Dir, "."+filepath.Base(path)+".partial-0")
		if err := os.Rename(path, partial); err != nil {
			return deleted, err
		}
		deleted, abandoned = append(deleted, path), append(abandoned, partial)
	}
	for _, path := range abandoned {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return deleted, err
}

func isRotated(path string) bool {
	_, nameErr := time.Parse(nameLayout, filepath.Base(path))
	_, manifestErr := os.Stat(filepath.Join(path, manifestFile))
	return nameErr == nil && manifestErr == nil
}

func isAbandoned(name string, now time.Time) bool {
	match := partialName.FindStringSubmatch(name)
	if match == nil {
		return false
	}
	begun, err := time.Parse(nameLayout, match[1])
	return err == nil && now.Sub(begun) > abandonedAfter
}
