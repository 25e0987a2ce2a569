package backend

import (
	"path"

	"github.com/openbao/openbao/sdk/v2/framework"
)

func inlineSchemas(document *framework.OASDocument) {
	inline := func(content framework.OASContent) {
		for _, media := range content {
			if media.Schema != nil && media.Schema.Ref != "" {
				media.Schema = document.Components.Schemas[path.Base(media.Schema.Ref)]
			}
		}
	}
	for _, item := range document.Paths {
		for _, op := range []*framework.OASOperation{item.Get, item.Post, item.Delete} {
			if op == nil {
				continue
			}
			if op.RequestBody != nil {
				inline(op.RequestBody.Content)
			}
			for _, response := range op.Responses {
				inline(response.Content)
			}
		}
	}
}
