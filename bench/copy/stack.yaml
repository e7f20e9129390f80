stacks:
  bench:
    disposable: true
    pipelines:
      tableCopy:
        - tables: tables.csv
          dagFile: ../../test/dags/table_copy/stock_operators.py
        - name: ours
          tables: our-tables.csv
          maxParallelTables: 6 # every slot of the local Airflow, which the stock operators use too
