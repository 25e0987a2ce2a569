package backend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// maxCellItems keeps a listing small, however long the lists of its entries are.
const maxCellItems = 10

// columns is the fields that a listing gives of each entry, which bao list -detailed shows as a table. A field that is not
// named stays out, which is what keeps secrets out.
type columns []string

// listing is the operation that lists in pages. Its handler answers with page.
func (cols columns) listing(summary string, handle handler) operations {
	return operations{logical.ListOperation: {
		summary: summary,
		takes: fields{
			"after": field(framework.TypeString, "List only the names that sort after this one: the last name of the page before."),
			"limit": field(framework.TypeInt, "The most names to return. The default, 0, returns all."),
		},
		returns: fields{
			"keys":     field(framework.TypeStringSlice, "The names, in order."),
			"key_info": field(framework.TypeMap, "For each name: "+strings.Join(cols, ", ")+"."),
		},
		handle: handle,
	}}
}

// page returns the part of some sorted names that a request asks for. describe returns the fields of one. An entry that has
// just been deleted, for which it returns nil or a refusal that says so, keeps its place with no details.
func (cols columns) page(c *call, names []string, describe func(name string) (map[string]any, error)) (*logical.Response, error) {
	names, err := namesOnPage(c, names)
	if err != nil {
		return nil, err
	}
	info := make(map[string]any, len(names))
	for _, name := range names {
		data, err := describe(name)
		if err != nil && refusal.CodeOf(err) != api.CodeNotFound {
			return nil, err
		}
		info[name] = cols.row(data)
	}
	return logical.ListResponseWithInfo(names, info), nil
}

func (cols columns) row(data map[string]any) map[string]any {
	row := make(map[string]any, len(cols))
	for _, column := range cols {
		value, has := data[column]
		if list, isList := value.([]string); isList && len(list) > maxCellItems {
			value = append(slices.Clone(list[:maxCellItems]), fmt.Sprintf("(%d more)", len(list)-maxCellItems))
		}
		if has {
			row[column] = value
		}
	}
	return row
}

func namesOnPage(c *call, names []string) ([]string, error) {
	var limit int
	setNumber(c, "limit", &limit)
	start, found := slices.BinarySearch(names, get[string](c, "after"))
	if found {
		start++
	}
	names = names[start:]
	if limit > 0 {
		names = names[:min(limit, len(names))]
	}
	return names, c.err
}
