// Package certdir installs a key and its certificate in a directory, so that they change together or not at all.
//
// Each file is a link into .tenantctl/current, which is a link to one finished version. One rename switches them all.
package certdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// The files that a server reads.
const (
	KeyFile       = "key.pem"
	CertFile      = "cert.pem"
	ChainFile     = "chain.pem"
	FullChainFile = "fullchain.pem"
	CombinedFile  = "combined.pem"
)

const (
	workDir     = ".tenantctl"
	currentLink = "current"
	pendingKey  = "pending.key"

	// MaxFile is the most bytes that are read of a key or a certificate.
	MaxFile = 1 << 20
)

var fileNames = []string{KeyFile, CertFile, ChainFile, FullChainFile, CombinedFile}

func linkTarget(name string) string { return filepath.Join(workDir, currentLink, name) }

func render(pair *keypair.Pair) map[string]string {
	leaf, chain := keypair.Encode(pair.Leaf), keypair.Encode(pair.Chain...)
	return map[string]string{
		KeyFile: pair.Key.PEM, CertFile: leaf, ChainFile: chain, FullChainFile: leaf + chain, CombinedFile: pair.Key.PEM + leaf + chain,
	}
}

// Contents is what a directory held when it was read.
type Contents struct {
	Key  *keypair.Key  // Nil if there is none that can be used.
	Pair *keypair.Pair // Nil unless there is a certificate for Key.

	// Foreign says, for each file of the user's that an installation would replace, what it is.
	Foreign []string

	version map[string]file // The current version's files.
	linked  map[string]bool // For each name that exists, whether it is the link that it should be.
}

type file struct {
	text string
	info fs.FileInfo
}

// Read reads a directory, and writes nothing. One that does not exist is empty.
func Read(path string) (*Contents, error) {
	root, err := os.OpenRoot(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Contents{}, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	return readContents(root)
}

func readContents(root *os.Root) (*Contents, error) {
	c := &Contents{version: map[string]file{}, linked: map[string]bool{}}
	version, err := root.Readlink(filepath.Join(workDir, currentLink))
	if err != nil {
		version = currentLink
	}
	for _, name := range fileNames {
		found, err := read(root, filepath.Join(workDir, version, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		c.version[name] = found
	}
	c.Key, _ = parseKey(c.version[KeyFile].text) // A damaged key of ours is replaced.
	for _, name := range fileNames {
		if err := c.checkLink(root, name); err != nil {
			return nil, err
		}
	}
	c.Pair, _ = keypair.Match(c.Key, c.version[FullChainFile].text) // A damaged certificate is replaced too.
	return c, nil
}

// checkLink notes what is at one of the names that a server reads.
func (c *Contents) checkLink(root *os.Root, name string) error {
	if target, err := root.Readlink(name); err == nil {
		if target != linkTarget(name) {
			return fault.Usage("%q is a link to %q, which tenantctl did not make: remove it, or choose another directory",
				filepath.Join(root.Name(), name), target)
		}
		c.linked[name] = true
		return nil
	}
	found, err := read(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	c.linked[name] = false
	switch {
	case found.text == c.version[name].text: // It is a copy of our own file, as from a backup.
	case name != KeyFile:
		c.Foreign = append(c.Foreign, name)
	default:
		c.Key, err = parseKey(found.text)
		if err != nil {
			c.Foreign = append(c.Foreign, fmt.Sprintf("%s (%v)", name, err))
		}
	}
	return nil
}

// Matches reports whether every file is as Install would leave it.
func (c *Contents) Matches(pair *keypair.Pair, p Permissions) bool {
	if pair == nil {
		return false
	}
	for name, text := range render(pair) {
		if found := c.version[name]; !c.linked[name] || found.text != text || !p.matches(name, found.info) {
			return false
		}
	}
	return true
}

func parseKey(raw string) (*keypair.Key, error) {
	return keypair.ParseKey(textfile.Decode([]byte(raw)))
}

func read(root *os.Root, name string) (file, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Without the flag, opening a named pipe would block.
	if err != nil {
		return file{}, fmt.Errorf("in %s: %w", root.Name(), err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return file{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFile {
		return file{}, fault.Usage("%s is not a plain file of at most 1 MiB: move it away, or choose another directory", f.Name())
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFile))
	return file{text: string(data), info: info}, err
}
