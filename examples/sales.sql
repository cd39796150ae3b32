-- Makes five years of sales, freezes them, and queries one year.
--
--     permafrost -f examples/sales.sql

CREATE VIEW orders AS
SELECT
    value AS id,
    arrow_cast(1577836800 + value * 1578, 'Timestamp(s)') AS data,
    ['Sudeste', 'Nordeste', 'Sul', 'Norte', 'Centro-Oeste'][value * value % 1009 % 5 + 1] AS regiao,
    value * value % 997 % 20 + 1 AS quantidade,
    (value * value * 7919 % 49499 + 500) / 100.0 AS preco_unitario
FROM generate_series(1, 100000);

COPY (
    SELECT *, date_part('year', data) AS ano, round(quantidade * preco_unitario, 2) AS total
    FROM orders
) TO 'vendas.permafrost' OPTIONS (partition_by 'ano');

SELECT orig_rows, n_chunks, original_mb, file_size_mb, round(ratio, 1) AS ratio
FROM permafrost_audit('vendas.permafrost');

-- This reads one chunk of five, and of that only the columns that it needs.
SELECT regiao, count(*) AS pedidos, round(sum(total), 2) AS total
FROM 'vendas.permafrost'
WHERE ano = 2021
GROUP BY regiao
ORDER BY regiao;
