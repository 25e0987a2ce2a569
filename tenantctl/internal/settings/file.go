package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

const systemFile = "/etc/tenantctl/config.yaml"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findFile reads the named file, or else the first of the usual ones that is there.
func findFile(path string) (string, map[string]string, error) {
	if dir, err := os.UserConfigDir(); path == "" && err == nil && exists(filepath.Join(dir, "tenantctl", "config.yaml")) {
		path = filepath.Join(dir, "tenantctl", "config.yaml")
	}
	if path == "" {
		// On Windows any user can make \etc, and could so send another's login to a server of their own.
		if platform.Windows || !exists(systemFile) {
			return "", nil, nil
		}
		path = systemFile
	}
	text, err := textfile.Read(path, 64<<10)
	if err != nil {
		return "", nil, err
	}
	values, err := parseFile(text)
	if err != nil {
		return "", nil, fault.Usage("%s: %w", path, err)
	}
	return path, values, nil
}

// parseFile keeps every value as the text that was written. No error quotes one, since it may be a secret.
func parseFile(text string) (map[string]string, error) {
	documents, err := textfile.ParseYAML(text)
	if err != nil {
		return nil, err
	}
	documents = slices.DeleteFunc(documents, func(document *yaml.Node) bool { return document.Content[0].Tag == "!!null" })
	if len(documents) == 0 {
		return nil, nil
	}
	if len(documents) > 1 {
		return nil, errors.New("there is more after the first YAML document: keep one")
	}
	top := documents[0].Content[0]
	if top.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: write each setting as a line such as \"addr: https://bao.example.net:8200\"", top.Line)
	}

	var keys []string
	for _, o := range options {
		keys = append(keys, o.key())
	}
	values := map[string]string{}
	for pair := range slices.Chunk(top.Content, 2) {
		line, key := pair[0].Line, strings.ReplaceAll(strings.ToLower(pair[0].Value), "-", "_")
		if !slices.Contains(keys, key) {
			return nil, fmt.Errorf("line %d: %.20q is not a setting: use %s", line, pair[0].Value, strings.Join(keys, ", "))
		}
		if _, again := values[key]; again {
			return nil, fmt.Errorf("line %d: %s is given twice: keep one", line, key)
		}
		items := pair[1:]
		if (key == "zone" || key == "zone_id") && pair[1].Kind == yaml.SequenceNode {
			items = pair[1].Content
		}
		var parts []string
		for _, item := range items {
			if item.Kind == yaml.AliasNode {
				item = item.Alias
			}
			if item.Kind != yaml.ScalarNode {
				return nil, fmt.Errorf("line %d: %s takes plain text", line, key)
			}
			if item.Tag != "!!null" {
				parts = append(parts, strings.TrimSpace(item.Value))
			}
		}
		values[key] = strings.Join(parts, ",")
	}
	return values, nil
}
