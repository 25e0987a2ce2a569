// Package backup is a backup on disk: a directory with a manifest, and a zone file for each zone of each pool.
package backup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const (
	format       = 1
	manifestFile = "manifest.json"

	// maxFileBytes has room for the largest zone, with every byte of it escaped.
	maxFileBytes = 256 << 20
	maxFileName  = 200
)

// Manifest says what a backup holds.
type Manifest struct {
	Format  int       `json:"format"`
	TakenAt time.Time `json:"taken_at"`
	Zones   []Zone    `json:"zones"`
}

// Zone says whose a zone was, and where its records are.
type Zone struct {
	store.Info
	// File is relative to the backup, with slashes.
	File string `json:"file"`
}

// fileFor is POOL/ZONE.zone, made safe and short enough for any name.
func fileFor(info store.Info) string {
	name := url.PathEscape(strings.TrimSuffix(info.Name.String(), "."))
	if len(name) > maxFileName {
		name = fmt.Sprintf("%s~%.8x", name[:maxFileName], sha256.Sum256([]byte(name)))
	}
	return path.Join(url.PathEscape(info.Pool), name+".zone")
}

// Open reads the manifest of the backup in dir.
func Open(dir string) (*Manifest, error) {
	file := filepath.Join(dir, manifestFile)
	text, err := textfile.ReadFile(file, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not there: name the directory that the backup command made", file)
	}
	if err != nil {
		return nil, err
	}
	var m Manifest
	err = json.Unmarshal([]byte(text), &m)
	if m.Format > format {
		return nil, fmt.Errorf("%s has format %d, and this release reads up to %d: use the release that wrote it", file, m.Format, format)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", file, err)
	}
	return &m, nil
}

func (m *Manifest) check() error {
	if m.Format < 1 {
		return errors.New("it has no format")
	}
	seen := map[string]bool{}
	for i, z := range m.Zones {
		key := z.Pool + " " + z.Name.String()
		switch {
		case z.Pool == "" || z.Name == dnsname.Root || z.Tenant == dnsname.Root:
			return fmt.Errorf("zone %d lacks its pool, name or tenant", i+1)
		case !filepath.IsLocal(z.File):
			return fmt.Errorf("the file of %s is not a path inside the backup", z.Name)
		case seen[key]:
			return fmt.Errorf("%s is listed twice in one pool", z.Name)
		}
		seen[key] = true
	}
	return nil
}

// Text reads the zone's file from the backup in dir, for ReadZone.
func (z Zone) Text(dir string) ([]byte, error) {
	text, err := textfile.ReadFile(filepath.Join(dir, z.File), maxFileBytes)
	return []byte(text), err
}
