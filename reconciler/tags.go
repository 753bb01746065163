package reconciler

import (
	"fmt"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/internal/commit"
	"github.com/headway/headway/retry"
)

// SetLabel has the pass save a label on the object, no later than the success of the step
// that calls it. The error is terminal, and is for a key or a value that no label can have.
func (p *Pass) SetLabel(key, value string) error {
	problems := metavalidation.ValidateLabels(map[string]string{key: value}, field.NewPath("labels"))
	return p.tag(commit.Tags{Labels: map[string]*string{key: &value}}, problems)
}

// SetAnnotation is [Pass.SetLabel] for an annotation.
func (p *Pass) SetAnnotation(key, value string) error {
	problems := apivalidation.ValidateAnnotations(map[string]string{key: value}, field.NewPath("annotations"))
	return p.tag(commit.Tags{Annotations: map[string]*string{key: &value}}, problems)
}

func (p *Pass) tag(tags commit.Tags, problems field.ErrorList) error {
	if len(problems) > 0 {
		return retry.Terminal(fmt.Errorf("the metadata cannot be set: %w", problems[0]), retry.Reason("InvalidMetadata"))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.tags.Add(tags)
	for _, step := range p.credited().running {
		p.credit(step, tags)
	}
	return nil
}

// credits says which Once step has set which tags.
type credits struct {
	tagsOf  map[string]commit.Tags // What each has set, itself or through its children.
	running []string               // Those whose handlers are running.
}

func (p *Pass) credited() *credits {
	if p.credits == nil {
		p.credits = &credits{tagsOf: map[string]commit.Tags{}}
	}
	return p.credits
}

// credit notes that a Once step has set the tags.
func (p *Pass) credit(step string, tags commit.Tags) {
	all := p.credited().tagsOf[step]
	all.Add(tags)
	p.credits.tagsOf[step] = all
}

func (p *Pass) enter(step string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.credited().running = append(p.credited().running, step)
}

func (p *Pass) leave(step string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.credited().running = slices.DeleteFunc(p.credited().running, func(name string) bool { return name == step })
}

// withoutDeniedTags drops the labels and annotations that the server has refused, once there is
// an edit or a new retry request. The Once steps that set them run again, and may now do better.
func (p *pass[T]) withoutDeniedTags(u *unsaved) *unsaved {
	if !u.tagsDenied || u.generation == p.generation() && (p.requests.retry == "" || p.requests.retry == u.retry) {
		return u
	}
	if !p.deleting() { // Cleanup has to know of all that was done.
		u.records = u.records.Without(func(step string) bool { return !u.tagsOf[step].HeldBy(p.copy.Start()) })
	}
	u.tags, u.tagsOf, u.verdict = commit.Tags{}, nil, nil
	return u
}
