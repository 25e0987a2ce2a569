package clienttrust

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

// The files of a directory. None has the name of a certificate's file, so one directory can hold both.
const (
	// CAFile has the client CAs alone, for a server that can take any CA as the end of a chain.
	CAFile  = "client-ca.pem"
	CRLFile = "client-crl.pem"
	// bundleFile has the anchor and all CRLs, for a server on OpenSSL. As one file, they change together.
	bundleFile = "client-bundle.pem"
)

// files has the text of each file, by name.
type files map[string]string

func render(published Published, anchor string) files {
	return files{CAFile: published.CAText(), CRLFile: published.CRLText(), bundleFile: anchor + published.CRLText()}
}

// outdated returns the files that a directory lacks, or has with other text. With ours false, other text is an error.
func (f files) outdated(dir string, ours bool) (files, error) {
	outdated := files{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case string(text) == f[name]:
		case err == nil && !ours:
			return nil, fault.Usage("tenantctl has no record of writing %s: move it away, or choose another directory", path)
		default:
			outdated[name] = f[name]
		}
	}
	return outdated, nil
}

// write replaces each file whole. They hold no secret, and the servers that read them run as users of their own.
func (f files) write(dir string) error {
	for name, text := range f {
		if err := platform.Replace(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
