// Command images is the last step of `make dist`. It makes OCI images of the programs that GoReleaser has built, with no
// daemon and no base image, and adds them to the checksums. Its arguments are the architectures.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// release is what the images of one run share.
type release struct {
	work, version string
	created       time.Time
	architectures []string
}

func main() {
	work := flag.String("work", "", "the `directory` that has files/, and GoReleaser's out/")
	version := flag.String("version", "", "the images' `tag`")
	epoch := flag.Int64("time", 0, "the time of every file, in `seconds` since 1970")
	flag.Parse()
	if flag.NArg() == 0 {
		return // No platform of this release is Linux.
	}
	r := release{work: *work, version: *version, created: time.Unix(*epoch, 0).UTC(), architectures: flag.Args()}
	for _, p := range programs {
		if err := r.write(p); err != nil {
			fmt.Fprintf(os.Stderr, "the image of %s: %v\n", p.name, err)
			os.Exit(1)
		}
	}
}

// write saves a program's images, one for each architecture, as an OCI layout with one tag.
func (r release) write(p program) error {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range r.architectures {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := r.image(p, platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	dir, err := layout.Write(filepath.Join(r.work, "out", "images", p.name), empty.Index)
	if err != nil {
		return err
	}
	tag := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": r.version})
	if err := dir.AppendIndex(index, tag); err != nil {
		return err
	}
	// The other files of a layout are named by their checksums, and are reached from this one.
	return r.addChecksum("images/" + p.name + "/index.json")
}

func (r release) addChecksum(name string) error {
	content, err := os.ReadFile(filepath.Join(r.work, "out", name))
	if err != nil {
		return err
	}
	path := filepath.Join(r.work, "out", "checksums.txt")
	sums, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name), 0o644)
}
