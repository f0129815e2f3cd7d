model_verify = find_program('verify.sh')
model_agreement = files('agreement.pml')
model_views = files('views.pml')

# Four ranks make a chain, a binary tree or a star. A planted bug must be caught.
foreach name, args : {
  'agreement-radix-1': [model_agreement, '-DRADIX=1'],
  'agreement-radix-2': [model_agreement, '-DRADIX=2'],
  'agreement-radix-3': [model_agreement, '-DRADIX=3'],
  'agreement-evictions': [model_agreement, '-DCRASHES=2', '-DEVICTIONS=2'],
  'agreement-planted': ['--planted', model_agreement, '-DCRASHES=2', '-DEVICTIONS=1', '-DUNFENCED'],
  'views': [model_views],
  'views-shared-nodes': [model_views, '-DPER_NODE=2'],
  'views-planted': ['--planted', model_views, '-DFORGETFUL'],
  'views-planted-uncommitted': ['--planted', model_views, '-DUNCOMMITTED'],
  'views-planted-unfenced': ['--planted', model_views, '-DPER_NODE=2', '-DUNFENCED'],
}
  test('model-' + name, model_verify, args: args, timeout: 300,
    suite: ['model', name.startswith('views') ? 'detector' : 'agree', 'unsanitized'])
endforeach
