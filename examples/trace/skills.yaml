- name: finance_query
  context_requirements:
    fiscal_year: {required: true, type: integer}
    currency:    {type: string, default: CNY, enum: [CNY, USD]}
