# The tenant is bound without an entry. This one adds what else the tool may not run without.
- name: finance_query
  context_requirements:
    fiscal_year: {required: true, type: integer}
