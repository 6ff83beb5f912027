-- Lines with no price and no customer are corrections of the stock, with a clerk's note in place of a product's name.
-- An invoice is complete at its last line.
CREATE TEMP TABLE sold AS
SELECT *, max(InvoiceDate::TIMESTAMP) OVER (PARTITION BY InvoiceNo) AS invoiced_at, CustomerID::INT AS customer_id
FROM raw_onlineretail WHERE UnitPrice > 0 OR CustomerID IS NOT NULL;

CREATE TABLE invoices AS
SELECT InvoiceNo AS invoice, invoiced_at, min(customer_id) AS customer_id, min(Country) AS country,
  starts_with(InvoiceNo, 'C') AS is_cancellation
FROM sold GROUP BY InvoiceNo, invoiced_at;

CREATE TABLE customers AS
SELECT customer_id, min(invoiced_at) AS first_invoiced_at, first(Country ORDER BY invoiced_at, file_row) AS country
FROM sold WHERE customer_id IS NOT NULL GROUP BY customer_id;

-- Postage, fees and discounts have codes that do not start with five digits.
CREATE TABLE products AS
SELECT upper(StockCode) AS stock_code, min(invoiced_at) AS first_invoiced_at,
  trim(first(Description ORDER BY invoiced_at, file_row)) AS name, regexp_matches(stock_code, '^\d{5}') AS is_goods
FROM sold GROUP BY stock_code;

CREATE TABLE lines AS
SELECT invoiced_at, InvoiceNo AS invoice, customer_id, upper(StockCode) AS stock_code, Quantity::INT AS quantity,
  UnitPrice AS unit_price
FROM sold;
